#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace fauxband {

// Waits for a condition that no descriptor announces. Only a test that is about to fail runs out
// of `patience`.
inline bool Eventually(const std::function<bool()>& condition,
                       std::chrono::seconds patience = std::chrono::seconds(90)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace fauxband
