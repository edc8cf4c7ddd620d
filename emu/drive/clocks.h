#pragma once

#include <chrono>

#include "base/time.h"
#include "emu/wire/clock.h"

namespace fauxband::emu {

// Thread-safe.
class RealClock final : public Clock {
 public:
  Time Now() const override { return MonotonicNow(); }
  Time ToWallClock(Time reading) const override {
    return std::chrono::system_clock::now().time_since_epoch() - (Now() - reading);
  }
};

// Starts at 0, which is also its date, so that a simulation repeats exactly.
class VirtualClock final : public Clock {
 public:
  Time Now() const override { return now_; }
  Time ToWallClock(Time reading) const override { return reading; }

  // Does nothing if `time` has passed.
  void AdvanceTo(Time time) { now_ = std::max(now_, time); }

 private:
  Time now_ = {};
};

}  // namespace fauxband::emu
