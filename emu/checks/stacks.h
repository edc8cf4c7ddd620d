#pragma once

#include "base/call_stack.h"

namespace fauxband::emu {

// Where the program has called us from. Never null, and never freed; equal stacks are one object.
// Unwinding takes microseconds, so a path that the thread has taken before is only compared with
// the return addresses that it left then. Thread-safe.
const CallStack* CurrentCallStack();

}  // namespace fauxband::emu
