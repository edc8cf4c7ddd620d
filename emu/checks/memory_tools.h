// Tells AddressSanitizer or Valgrind, if the program runs under one, what it must not touch.

#pragma once

#include <cstdint>

#include "emu/checks/range_index.h"

namespace fauxband::emu {

void ForbidAccess(const Range& range);
void AllowAccess(const Range& range);
// For a value that we have computed from memory which the program may never have written.
void TakeForDefined(uint64_t& value);

}  // namespace fauxband::emu
