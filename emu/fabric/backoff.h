#pragma once

#include <algorithm>

namespace fauxband::emu {

// Keeps a gamble that does not pay from costing much: each loss in a row doubles the number of
// chances that are then passed over.
class Backoff {
 public:
  bool TakeChance() {
    if (to_pass_ == 0) return true;
    --to_pass_;
    return false;
  }

  void Won() { penalty_ /= 2; }
  void Lost() { to_pass_ = penalty_ = std::min(2 * penalty_ + 1, kMaxPenalty); }

 private:
  static constexpr unsigned kMaxPenalty = 1023;

  unsigned penalty_ = 0;
  unsigned to_pass_ = 0;
};

}  // namespace fauxband::emu
