// use-after-destroy. The memory of the last objects that were destroyed is kept, so that no new
// object gets their addresses, and a post or a poll on one comes here. Thread-safe.

#pragma once

#include "dropin/verbs/object.h"

namespace fauxband::dropin {

// `memory` is from operator new, and `abi` is the struct within it that the program has.
void Quarantine(void* memory, const void* abi, Kind kind);
// For an object that has no data path.
void Quarantine(void* memory, const void* abi, const char* name);
void ReportIfQuarantined(const void* abi);

}  // namespace fauxband::dropin
