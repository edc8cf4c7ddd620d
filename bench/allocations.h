// Linking this replaces the C library's allocation functions with ones that count, and forward.

#pragma once

#include <cstdint>

namespace fauxband::bench {

// How often this process has allocated, in any thread or library.
uint64_t Allocations();

}  // namespace fauxband::bench
