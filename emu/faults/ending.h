// Notes in a run's tally how this process ends.

#pragma once

#include <cstdint>
#include <memory>

#include "emu/faults/tally.h"

namespace fauxband::emu {

// `process` is its number on the fabric.
void WatchEnding(const std::shared_ptr<Tally>& tally, uint32_t process);
void NoteExit();

}  // namespace fauxband::emu
