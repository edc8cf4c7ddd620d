#pragma once

#include <deque>
#include <optional>

#include "base/os.h"
#include "base/status.h"
#include "base/unique_fd.h"
#include "provider/transport/connection.h"

namespace fauxband::verbs {

// The events that a device holds for the core, and one descriptor that is readable while it holds
// any or the kernel has more.
class EventQueue {
 public:
  static absl::StatusOr<EventQueue> Create();

  int fd() const { return epoll_.get(); }

  // Makes the kernel's `source` non-blocking, and part of fd().
  absl::Status Watch(int source) const;
  // Call this when a read of `source` fails with `error`. A removed device's descriptors stay
  // readable for ever, so this stops watching such a descriptor and returns true. Thread-safe.
  bool DropIfDead(int source, int error) const;

  bool empty() const { return events_.empty(); }
  void Push(transport::Event event);
  std::optional<transport::Event> Pop();

  // Reports a failed device on stderr and as an event. Only the first call does, since one failure
  // often shows in many places.
  void FailDevice(absl::string_view device, absl::string_view reason);

 private:
  EventQueue(UniqueFd epoll, EventFlag not_empty)
      : epoll_(std::move(epoll)), not_empty_(std::move(not_empty)) {}

  UniqueFd epoll_;
  EventFlag not_empty_;
  std::deque<transport::Event> events_;
  bool device_failed_ = false;
};

}  // namespace fauxband::verbs
