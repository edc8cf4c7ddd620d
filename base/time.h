#pragma once

#include <chrono>
#include <ctime>

namespace fauxband {

// A reading of a monotonic clock, real or virtual, or the span between two readings.
using Time = std::chrono::nanoseconds;

inline constexpr Time kNever = Time::max();

// The real clock, CLOCK_MONOTONIC.
inline Time MonotonicNow() { return std::chrono::steady_clock::now().time_since_epoch(); }

// `time` is not negative.
constexpr timespec ToTimespec(Time time) {
  return {.tv_sec = time.count() / std::nano::den, .tv_nsec = time.count() % std::nano::den};
}

}  // namespace fauxband
