// OBJ-2: events that wait behind a descriptor, and their acknowledgement.

#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <iterator>
#include <mutex>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/unique_fd.h"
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

  int fd() const { return read_end_.get(); }
  bool blocks() const;
  // Under the emulator's lock.
  void Set(bool readable);
  // With no lock held. EAGAIN, EINTR, or EDEADLK if a simulation can never set it.
  absl::Status Await(emu::Emulator& emulator) const;

 private:
  EventFd(UniqueFd read_end, UniqueFd write_end);

  absl::Status Peek() const;

  UniqueFd read_end_;
  UniqueFd write_end_;
  // A forked child shares the sockets, and must leave them alone.
  pid_t process_;
  bool readable_ = false;
};

// Guarded by the emulator's lock, which Take takes for itself.
template <typename Event>
class EventQueue {
 public:
  explicit EventQueue(EventFd event_fd) : event_fd_(std::move(event_fd)) {}

  int fd() const { return event_fd_.fd(); }

  // Whether Take would sleep.
  bool would_block() const { return events_.empty() && event_fd_.blocks(); }

  void Push(Event event) {
    events_.push_back(std::move(event));
    event_fd_.Set(true);
  }

  // Removes the events that match, and gives them in order.
  template <typename Predicate>
  std::vector<Event> Extract(Predicate matches) {
    const auto tail = std::ranges::stable_partition(events_, std::not_fn(matches));
    std::vector<Event> extracted(std::move_iterator(tail.begin()), std::move_iterator(tail.end()));
    events_.erase(tail.begin(), tail.end());
    event_fd_.Set(!events_.empty());
    return extracted;
  }

  // Waits for the next event, and calls its Deliver() before the lock is released.
  absl::StatusOr<Event> Take(emu::Emulator& emulator) {
    for (;;) {
      if (const EmulatorLock lock(emulator); !events_.empty()) {
        Event event = std::move(events_.front());
        events_.erase(events_.begin());
        event_fd_.Set(!events_.empty());
        event.Deliver();
        return event;
      }
      FAUX_RETURN_IF_ERROR(event_fd_.Await(emulator));
    }
  }

 private:
  EventFd event_fd_;
  // A vector, since it is short and a deque would allocate on the data path.
  std::vector<Event> events_;
};

// The events of one object that the program has got and not yet acknowledged. Thread-safe.
class Unacknowledged {
 public:
  // `checker`, if there is one, is told of the event and of its acknowledgement.
  void Add(emu::Checker* checker, emu::HeldResource kind);
  // EINVAL if there are fewer; none is left then.
  absl::Status Acknowledge(unsigned count, emu::HeldResource kind);

  // EDEADLK if there are some, and no other thread could acknowledge them.
  absl::Status CheckCanWait(const emu::Emulator& emulator);
  // Waits until there are none, and says on stderr if that takes long. No lock may be held.
  void AwaitNone(const char* object);

 private:
  std::mutex mutex_;
  std::condition_variable none_left_;
  uint64_t count_ = 0;
  emu::Checker* checker_ = nullptr;
  // By kind, those that the checker knows of.
  std::array<int64_t, emu::kHeldResourceKinds> held_ = {};
};

}  // namespace fauxband::dropin
