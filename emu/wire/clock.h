#pragma once

#include "base/time.h"

namespace fauxband::emu {

// The adapter's time, real or virtual.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual Time Now() const = 0;
  // The time since 1970 at which Now() gave `reading`.
  virtual Time ToWallClock(Time reading) const = 0;
};

}  // namespace fauxband::emu
