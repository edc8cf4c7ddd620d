#pragma once

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <thread>

namespace fauxband {

// A third of Bazel's limit for the test, which is longer where tests are known to be slowed.
inline std::chrono::seconds DefaultPatience() {
  const char* const limit = std::getenv("TEST_TIMEOUT");
  return std::chrono::seconds(std::max(90, limit == nullptr ? 0 : std::atoi(limit) / 3));
}

// Waits for a condition that no descriptor announces. Only a test that is about to fail runs out
// of `patience`.
inline bool Eventually(const std::function<bool()>& condition,
                       std::chrono::seconds patience = DefaultPatience()) {
  using std::chrono::steady_clock;
  const auto start = steady_clock::now();
  while (!condition()) {
    const steady_clock::duration waited = steady_clock::now() - start;
    if (waited > patience) return false;
    std::this_thread::sleep_for(std::clamp<steady_clock::duration>(
        waited / 100, std::chrono::milliseconds(1), std::chrono::milliseconds(20)));
  }
  return true;
}

}  // namespace fauxband
