#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "base/time.h"

namespace fauxband::emu {

// What all who have a rule know of it. It may lie in shared memory, where all zeros is a rule to
// which nothing has happened. Thread-safe.
struct RuleState {
  // A time, or none.
  class Moment {
   public:
    std::optional<Time> get() const { return Decode(encoded_); }
    // False if it no longer is `expected`.
    bool Replace(std::optional<Time> expected, Time time) {
      int64_t old = expected ? expected->count() + 1 : 0;
      return encoded_.compare_exchange_strong(old, time.count() + 1);
    }

   private:
    static std::optional<Time> Decode(int64_t encoded) {
      return encoded > 0 ? std::optional(Time(encoded - 1)) : std::nullopt;
    }

    std::atomic<int64_t> encoded_;
  };

  std::atomic<uint64_t> fired;
  Moment removed;
  // For outages: when a packet last set one off, and the start of the last that was counted.
  Moment triggered;
  Moment counted;
  // For a crash: the start of the last for which a run has killed the host's processes.
  Moment swept;
};

}  // namespace fauxband::emu
