// Who waits for what. No thread sleeps in the kernel, so finding those that a step has woken costs
// nothing for those that it has not.

#pragma once

#include <poll.h>

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "base/unique_fd.h"
#include "lockstep/scheduler.h"
#include "lockstep/thread.h"

namespace fauxband::lockstep {

class Waits {
 public:
  // A process and an address, or for a futex that processes may share, 0 and its place in its page.
  // Two that are alike only by chance cost a spurious wake-up, which futexes may have.
  using FutexKey = std::pair<pid_t, uint64_t>;

  struct Causes {
    std::vector<pollfd> descriptors;
    std::optional<FutexKey> futex;
    // Nothing tells us when it can go on, so it is tried again whenever others have done something.
    bool is_unwatched = false;
    // Something outside the run could end it.
    bool is_for_outside = false;
  };

  explicit Waits(Scheduler& scheduler);

  // Until one of `causes`, the deadline of its Wait, or a call of Wake.
  void Park(Thread& thread, const Causes& causes);
  // Does nothing to a thread that is not waiting.
  void Wake(Thread& thread);
  void Remove(Thread& thread);

  // Returns how many it has woken. Their calls return 0.
  int WakeFutex(const FutexKey& key, int most);
  // The kernel may have changed one, as it does when a thread ends.
  void RetrySharedFutexes();
  // These are false if there is none.
  bool RetryUnwatched();
  bool WakeThoseWithReadyDescriptors();

  // It polls readable when one that a thread waits for is ready.
  int fd() const { return epoll_.get(); }
  bool has_wait_for_outside() const { return waits_for_outside_ > 0; }
  bool has_ready_descriptor() const;
  bool has_unwatched() const { return !unwatched_.empty(); }

 private:
  struct Parked {
    Thread* thread;
    std::vector<UniqueFd> borrowed;
    std::optional<FutexKey> futex;
    // Its place among the futex's waiters.
    uint64_t ticket;
    bool is_for_outside;
  };
  using Queue = std::map<uint64_t, Thread*>;

  bool Watch(Parked& parked, const pollfd& descriptor) const;
  void WakeAll(const Queue& threads);

  Scheduler& scheduler_;
  const UniqueFd epoll_;
  // These two are by the threads' serial numbers.
  std::map<uint64_t, Parked> parked_;
  Queue unwatched_;
  std::map<FutexKey, Queue> futexes_;
  uint64_t tickets_ = 0;
  int waits_for_outside_ = 0;
};

}  // namespace fauxband::lockstep
