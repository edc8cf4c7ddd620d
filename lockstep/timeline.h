// Virtual time, and what is to happen in it.

#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/hints.h"
#include "base/time.h"

namespace fauxband::lockstep {

class Timeline {
 public:
  // Timers that are due together expire in the order in which they were started.
  class Timer {
   public:
    explicit Timer(Timeline& timeline) : timeline_(timeline) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { Stop(); }

    // With kNever, this only stops it.
    void Start(Time due, std::function<void()> action) {
      Stop();
      if (due == kNever) return;
      key_ = {due, ++timeline_.timers_started_};
      timeline_.actions_[*key_] = std::move(action);
    }
    void Stop() {
      if (key_.has_value()) timeline_.actions_.erase(*std::exchange(key_, std::nullopt));
    }

   private:
    Timeline& timeline_;
    std::optional<std::pair<Time, uint64_t>> key_;
  };

  Timeline(std::shared_ptr<VirtualTime> shared, Time start, Time date_of_boot)
      : shared_(std::move(shared)) {
    shared_->date_of_boot = date_of_boot;
    AdvanceTo(start);
  }

  Time now() const { return now_; }
  Time date_of_boot() const { return shared_->date_of_boot; }
  // kNever if that is too far off.
  Time After(Time span) const { return span < kNever - now_ ? now_ + span : kNever; }
  Time next_due() const { return actions_.empty() ? kNever : actions_.begin()->first.first; }

  void AdvanceTo(Time time) {
    now_ = std::max(now_, time);
    shared_->monotonic.store(now_, std::memory_order_relaxed);
  }
  void Expire() {
    while (next_due() <= now_) actions_.extract(actions_.begin()).mapped()();
  }

 private:
  const std::shared_ptr<VirtualTime> shared_;
  Time now_ = {};
  uint64_t timers_started_ = 0;
  std::map<std::pair<Time, uint64_t>, std::function<void()>> actions_;
};

}  // namespace fauxband::lockstep
