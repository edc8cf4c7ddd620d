// Deadlines. Not thread-safe.

#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "base/time.h"

namespace fauxband::emu {

class Timer;

// A heap of timers. A QP restarts or stops its timer for every message, so neither touches the
// heap: an entry stays where it is, and is checked against its timer when it comes due.
class TimerQueue {
 public:
  // Whether a timer was started with a delay, and has no deadline until SetTime is called.
  bool needs_time() const { return !undated_.empty(); }
  void SetTime(Time now);
  // Unless needs_time(), no timer expires before this.
  Time next_deadline() const { return heap_.empty() ? kNever : heap_.front().due; }
  // Fires every timer whose deadline is at or before `now`.
  void Expire(Time now);

 private:
  friend class Timer;

  struct Entry {
    Time due;
    Timer* timer;
  };

  static void Fire(Timer& timer, Time now);
  void Insert(Timer& timer);
  void Remove(Timer& timer);
  void Place(size_t index, Entry entry);

  // Each has capacity for every timer, so starting one never allocates.
  std::vector<Entry> heap_;
  std::vector<Timer*> undated_;
  size_t timers_ = 0;
};

// Inherit from this to have a deadline.
class Timer {
 public:
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

 protected:
  explicit Timer(TimerQueue& queue);
  virtual ~Timer();

  void StartTimer(Time deadline);
  // The delay counts from the queue's next SetTime, which saves the data path a reading of the
  // clock.
  void StartTimerWithDelay(Time delay) {
    deadline_ = kNever;
    delay_ = delay;
    if (!std::exchange(is_listed_, true)) queue_.undated_.push_back(this);
  }
  void StopTimer() { deadline_ = delay_ = kNever; }
  bool timer_running() const { return deadline_ != kNever || delay_ != kNever; }

 private:
  friend class TimerQueue;

  static constexpr size_t kNotQueued = -1;

  // May destroy the timer.
  virtual void OnTimer() = 0;

  TimerQueue& queue_;
  Time deadline_ = kNever;
  Time delay_ = kNever;
  size_t index_ = kNotQueued;
  bool is_listed_ = false;  // In the queue's undated_.
};

// The InfiniBand encodings of a timeout.
constexpr Time AckTimeout(unsigned code) { return Time(int64_t{4096} << code); }

constexpr Time RnrDelay(unsigned code) {
  // In units of 10 microseconds: 1, 2, 3, 4, 6, 8, 12, 16, ... Code 0 stands for 32.
  const unsigned step = code == 0 ? 32 : code;
  const int64_t units = step == 1 ? 1 : int64_t{2 + step % 2} << (step / 2 - 1);
  return std::chrono::microseconds(10 * units);
}

}  // namespace fauxband::emu
