#pragma once

#include <cstdint>

#include "lockstep/thread.h"

namespace fauxband::lockstep {

// A thread's sets of signals, as /proc has them.
struct Signals {
  static Signals Of(const Thread& thread);
  static constexpr uint64_t Bit(int signal) { return uint64_t{1} << (signal - 1); }

  // The kernel queues even an ignored signal for a traced thread.
  bool has_deliverable() const { return (pending & ~blocked) != 0; }
  bool has_one_that_acts() const;

  uint64_t pending;
  uint64_t blocked;
  uint64_t ignored;
  uint64_t caught;
};

}  // namespace fauxband::lockstep
