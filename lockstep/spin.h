// Finds out, by single steps, whether a thread that makes no system call is waiting for memory to
// change.

#pragma once

#include <cstddef>
#include <optional>

#include "lockstep/thread.h"

namespace fauxband::lockstep {

// Steps an interrupted thread `most_steps` times at most, and never into a system call. In a loop
// whose registers come round again, it is left at one fixed place of the loop, so that it does not
// matter where the interrupt caught it.
std::optional<Spin> FindSpin(Thread& thread, size_t most_steps);

// How many steps that takes for such a loop.
size_t StepsToFind(const Spin& spin);

// Steps it once round the loop. False as soon as it leaves.
bool StillSpins(Thread& thread, const Spin& spin);

}  // namespace fauxband::lockstep
