// Linking this replaces some functions of the C library with ones that count, and forward.

#pragma once

#include <cstdint>

namespace fauxband::bench {

struct CallCounts {
  uint64_t allocations;
  // strace cannot count these: while it holds one process up, the other yields.
  uint64_t yields;
};

// This process's calls, from any thread or library, beyond those of `earlier`.
CallCounts CallsSince(const CallCounts& earlier = {});

}  // namespace fauxband::bench
