// OBJ-2: events that wait behind a descriptor, and their acknowledgement.

#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/guarded_fd.h"
#include "base/keyed_queue.h"
#include "base/mutex.h"
#include "base/status.h"
#include "dropin/common/locks.h"
#include "emu/checks/checker.h"

namespace fauxband::dropin {

// A descriptor for the program, which polls readable while an event is queued.
//
// It is a socket, and not an eventfd, so that a wait can be a peek. That takes nothing away, yet
// behaves as a read of the kernel's event files does: it obeys O_NONBLOCK and SA_RESTART, and is a
// cancellation point.
class EventFd {
 public:
  static absl::StatusOr<EventFd> Create();

  int fd() const { return read_end_.number(); }
  bool blocks() const;
  void Set(bool readable) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  // EAGAIN, EINTR, or EDEADLK if a simulation can never set it.
  absl::Status Await(emu::Emulator& emulator) const ABSL_LOCKS_EXCLUDED(kEmulatorLock);

 private:
  EventFd(GuardedFd read_end, GuardedFd write_end);

  absl::Status Peek() const;

  GuardedFd read_end_;
  GuardedFd write_end_;
  // Expires before the sockets close.
  std::shared_ptr<const void> alive_ = std::make_shared<char>();
  // A forked child shares the sockets, and must leave them alone.
  pid_t process_;
  bool readable_ ABSL_GUARDED_BY(kEmulatorLock) = false;
};

template <typename Event>
class EventQueue {
 public:
  explicit EventQueue(EventFd event_fd) : event_fd_(std::move(event_fd)) {}

  int fd() const { return event_fd_.fd(); }

  // Whether Take sleeps while there is no event.
  bool blocks() const { return event_fd_.blocks(); }
  bool empty() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) { return events_.empty(); }

  // `subject` is the object whose end also ends the event.
  void Push(const void* subject, Event event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    events_.Push(subject, std::move(event));
    event_fd_.Set(true);
  }

  // Removes the events of `subject`, and gives them in order.
  std::vector<Event> Extract(const void* subject) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    std::vector<Event> extracted = events_.Extract(subject);
    event_fd_.Set(!events_.empty());
    return extracted;
  }

  // Waits for the next event, and calls its Deliver() before the lock is released.
  absl::StatusOr<Event> Take(emu::Emulator& emulator) ABSL_LOCKS_EXCLUDED(kEmulatorLock) {
    for (;;) {
      if (const EmulatorLock lock(emulator); !events_.empty()) {
        Event event = events_.Pop();
        event_fd_.Set(!events_.empty());
        event.Deliver();
        return event;
      }
      FAUX_RETURN_IF_ERROR(event_fd_.Await(emulator));
    }
  }

 private:
  EventFd event_fd_;
  KeyedQueue<Event> events_ ABSL_GUARDED_BY(kEmulatorLock);
};

// The events of one object that the program has got and not yet acknowledged. Thread-safe.
class Unacknowledged {
 public:
  // `checker`, if there is one, is told of the event and of its acknowledgement.
  void Add(emu::Checker* checker, emu::HeldResource kind);
  // EINVAL if there are fewer. As in libibverbs the surplus counts, against the events to come.
  absl::Status Acknowledge(unsigned count, emu::HeldResource kind);

  // EDEADLK unless as many were acknowledged as delivered, if no other thread could change that.
  absl::Status CheckCanWait(const emu::Emulator& emulator);
  // Waits until the two numbers are equal, and says on stderr if that takes long.
  void AwaitNone(const char* object) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

 private:
  using Counts = std::array<int64_t, emu::kHeldResourceKinds>;

  bool is_even() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return balances_ == Counts(); }
  std::string DescribeImbalance() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_ ABSL_ACQUIRED_AFTER(kEmulatorLock);
  CondVar none_left_;
  // By kind: those delivered, less those acknowledged.
  Counts balances_ ABSL_GUARDED_BY(mutex_) = {};
  emu::Checker* checker_ ABSL_GUARDED_BY(mutex_) = nullptr;
  // By kind, those that the checker knows of.
  Counts held_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace fauxband::dropin
