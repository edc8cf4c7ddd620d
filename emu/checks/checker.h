// Finds mistakes that happen to work on the emulator.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "emu/checks/buffer_checks.h"
#include "emu/checks/check.h"
#include "emu/checks/findings.h"
#include "emu/checks/queue_checks.h"
#include "emu/cm/manager.h"
#include "emu/hca/node.h"
#include "emu/hca/observer.h"

namespace fauxband::emu {

// What a program takes from the libraries above the adapter, and must give back.
enum class HeldResource : uint8_t {
  kCompletionEvent,
  kAsyncEvent,
  kConnectionEvent,
  kInterfaceAdapter
};

inline constexpr size_t kHeldResourceKinds =
    static_cast<size_t>(HeldResource::kInterfaceAdapter) + 1;

// "1 PD", "2 PDs"
std::string Counted(int64_t count, const char* noun);

class Checker final : private Observer {
 public:
  // Starts to observe `node`.
  Checker(Node& node, const ConnectionManager& connections, Checks checks, bool fail_the_run);

  // These three are thread-safe.
  Checks found() const { return findings_.found(); }
  // False if the check is off.
  bool Add(Check check, absl::string_view message) { return findings_.Add(check, message); }
  void Count(HeldResource resource, int64_t change) {
    held_[static_cast<size_t>(resource)] += change;
  }

  // These need the emulator's lock.
  // A thread is about to sleep on a channel that holds no event, and to which `cqs` report.
  void BeforeSleep(std::span<const CompletionQueue* const> cqs);
  void AtExit();

 private:
  void OnConnect(const ConnectRequest& request) override;
  void OnLateListener(const Route& route) override;

  int64_t held(HeldResource resource) const { return held_[static_cast<size_t>(resource)]; }
  void CheckForLeaks();

  Node& node_;
  const ConnectionManager& connections_;
  Findings findings_;
  BufferChecks buffers_{findings_};
  QueueChecks queues_{findings_};
  std::array<std::atomic<int64_t>, kHeldResourceKinds> held_ = {};
};

}  // namespace fauxband::emu
