// SplitMix64. A library's generator could change its output between releases, and seeds must keep
// their meaning.

#pragma once

#include <cstdint>

namespace fauxband {

inline constexpr uint64_t kSplitMixStep = 0x9e3779b97f4a7c15;

constexpr uint64_t Mix(uint64_t value) {
  value += kSplitMixStep;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

class SplitMix {
 public:
  // Each `series` of a seed is independent of the others.
  constexpr SplitMix(uint64_t seed, uint64_t series) : state_(Mix(Mix(seed) ^ series)) {}

  constexpr uint64_t Next() { return Mix(state_ += kSplitMixStep); }
  // From [0, bound).
  constexpr uint64_t Below(uint64_t bound) { return Next() % bound; }
  constexpr bool OneIn(uint64_t count) { return Below(count) == 0; }

 private:
  uint64_t state_;
};

}  // namespace fauxband
