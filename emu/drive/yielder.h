#pragma once

#include <atomic>

#include "base/time.h"

namespace fauxband::emu {

// Gives the core away when polling finds nothing, since the peer may be waiting for it. Two pollers
// that hand one core back and forth look busy and warm to the scheduler, which may leave them there
// while another core idles. So one of them steps aside. Thread-safe: a lost update costs only time.
class Yielder {
 public:
  // `streak` is how many polls before this one were in vain too. True if it has yielded.
  bool YieldIfDue(unsigned streak) {
    const bool is_due = is_crowded_.load(std::memory_order_relaxed) ? streak >= kPollsWhenCrowded
                                                                    : (streak + 1) % kPolls == 0;
    if (is_due) Yield();
    return is_due;
  }

 private:
  // A running peer answers sooner.
  static constexpr unsigned kPolls = 512;
  static constexpr unsigned kPollsWhenCrowded = 64;

  void Yield();

  // Whether the last yield found another thread that wanted the core.
  std::atomic<bool> is_crowded_ = false;
  // How many more turns to take with another poller before stepping aside.
  std::atomic<int> turns_left_ = 0;
  // Where every core is busy stepping aside is no use, so the pause between two tries doubles.
  std::atomic<Time> last_try_ = {};
  std::atomic<Time> pause_ = {};
};

// Moves the calling thread to another of the cores that it may use, and leaves its affinity as it
// was. False if there is none.
bool MoveToAnotherCore();

}  // namespace fauxband::emu
