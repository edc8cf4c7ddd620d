// The locks of the drop-in libraries, in the order in which they may be taken.

#pragma once

#include <mutex>

#include "base/no_cancel.h"
#include "emu/emulator.h"

namespace fauxband::dropin {

// These two guard tables of the whole process. A forked child finds them free.
std::mutex& CmMutex();
std::mutex& ObjectsMutex();

// The emulator's lock. It also guards whatever the emulator's callbacks touch. Nothing is
// transmitted under it: see Run.
class EmulatorLock {
 public:
  explicit EmulatorLock(emu::Emulator& emulator) : lock_(emulator) {}

 private:
  NoCancel no_cancel_;
  emu::Emulator::Lock lock_;
};

// Emulator::Run, in which the thread cannot be cancelled.
template <typename Body>
auto Run(emu::Emulator& emulator, Body body) {
  const NoCancel no_cancel;
  return emulator.Run(std::move(body));
}

}  // namespace fauxband::dropin
