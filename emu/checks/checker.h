// Finds mistakes that happen to work on the emulator.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "emu/checks/check.h"
#include "emu/checks/findings.h"
#include "emu/checks/queue_checks.h"
#include "emu/checks/request_checks.h"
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

class Checker final : private Observer {
 public:
  // `fabric` is the folder of a shared one, or empty.
  Checker(Node& node, const ConnectionManager& connections, bool fail_the_run,
          const std::string& fabric);

  // Adds to those that are on. The program must hold no object of the emulator.
  void Enable(Checks checks);

  // These are thread-safe.
  Checks found() const { return findings_.found(); }
  Findings& findings() { return findings_; }
  // For a mistake in the call that the program is making. False if the check is off.
  bool Add(Check check, absl::string_view message) { return findings_.Add(check, message); }
  bool has_requests_in_flight() const { return requests_.has_requests_in_flight(); }
  void Count(HeldResource resource, int64_t change) {
    held_[static_cast<size_t>(resource)] += change;
  }

  // These need the emulator's lock.
  // A thread is about to sleep on a channel that holds no event, and to which `cqs` report.
  void BeforeSleep(std::span<const CompletionQueue* const> cqs, const char* sleeper);
  void OnNewsFromOutside() { requests_.OnNewsFromOutside(); }
  void AtExit();

 private:
  void OnConnect(const ConnectRequest& request) override;
  void OnLateListener(const Route& route) override;

  int64_t held(HeldResource resource) const { return held_[static_cast<size_t>(resource)]; }
  void CheckForLeaks();

  Node& node_;
  const ConnectionManager& connections_;
  Findings findings_;
  RequestChecks requests_;
  QueueChecks queues_{findings_};
  std::array<std::atomic<int64_t>, kHeldResourceKinds> held_ = {};
};

}  // namespace fauxband::emu
