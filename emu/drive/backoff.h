#pragma once

#include <algorithm>

namespace fauxband::emu {

// Limits the cost of lingering in vain. Each miss in a row doubles how many of the following
// chances to linger are skipped.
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
