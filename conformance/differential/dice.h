#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace fauxband::differential {

// Each step has its own, so that leaving one out does not change what the others draw.
class Dice {
 public:
  Dice(uint32_t seed, uint32_t step) {
    std::seed_seq seeds = {seed, step};
    engine_.seed(seeds);
  }

  uint32_t Below(uint32_t bound) { return engine_() / 16 % bound; }
  bool OneIn(uint32_t count) { return Below(count) == 0; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  std::minstd_rand engine_;
};

}  // namespace fauxband::differential
