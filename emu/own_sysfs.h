// How a process with an emulator takes part in /sys.

#pragma once

#include <atomic>

#include "emu/emulator.h"

namespace fauxband::emu {

// Has the ports of `own`, which has just started, count where /sys finds them. From then on this
// process sees there the very state that its verbs report, for as long as `own` holds an emulator.
void JoinSysfs(const std::atomic<Emulator*>& own) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

}  // namespace fauxband::emu
