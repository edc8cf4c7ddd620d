#include "emu/wire/timer.h"

#include <cassert>
#include <new>

namespace fauxband::emu {

void TimerQueue::SetTime(Time now) {
  for (Timer* timer : undated_) {
    timer->is_listed_ = false;
    if (timer->delay_ != kNever) timer->StartTimer(now + timer->delay_);
  }
  undated_.clear();
}

void TimerQueue::Expire(Time now) {
  while (next_deadline() <= now) {
    Timer& timer = *heap_.front().timer;
    Remove(timer);
    if (timer.deadline_ <= now) {
      timer.StopTimer();
      Fire(timer, now);
    } else if (timer.deadline_ != kNever) {
      Insert(timer);
    }
  }
}

// A timer that runs out of memory fires again, or whatever waits for it would wait for ever.
void TimerQueue::Fire(Timer& timer, Time now) {
  try {
    timer.OnTimer();
  } catch (const std::bad_alloc&) {
    timer.StartTimer(now + std::chrono::milliseconds(1));
    throw;
  }
}

void TimerQueue::Insert(Timer& timer) {
  assert(timer.index_ == Timer::kNotQueued && heap_.size() < heap_.capacity());
  heap_.emplace_back();
  Place(heap_.size() - 1, {timer.deadline_, &timer});
}

void TimerQueue::Remove(Timer& timer) {
  const Entry last = heap_.back();
  heap_.pop_back();
  if (last.timer != &timer) Place(timer.index_, last);
  timer.index_ = Timer::kNotQueued;
}

// Moves the hole at `index` up or down to where `entry` belongs, and fills it.
void TimerQueue::Place(size_t index, Entry entry) {
  const auto fill_from = [&](size_t from) {
    heap_[index] = heap_[from];
    heap_[index].timer->index_ = index;
    index = from;
  };
  while (index > 0 && entry.due < heap_[(index - 1) / 2].due) fill_from((index - 1) / 2);
  for (size_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].due < heap_[child].due) ++child;
    if (entry.due <= heap_[child].due) break;
    fill_from(child);
  }
  heap_[index] = entry;
  entry.timer->index_ = index;
}

Timer::Timer(TimerQueue& queue) : queue_(queue) {
  if (++queue_.timers_ <= queue_.heap_.capacity()) return;
  queue_.undated_.reserve(2 * queue_.timers_);
  queue_.heap_.reserve(2 * queue_.timers_);
}

Timer::~Timer() {
  if (index_ != kNotQueued) queue_.Remove(*this);
  if (is_listed_) std::erase(queue_.undated_, this);
  --queue_.timers_;
}

void Timer::StartTimer(Time deadline) {
  deadline_ = deadline;
  delay_ = kNever;
  if (index_ == kNotQueued) {
    queue_.Insert(*this);
  } else if (deadline < queue_.heap_[index_].due) {
    queue_.Place(index_, {deadline, this});
  }
}

}  // namespace fauxband::emu
