// The locks of the drop-in libraries. The order is cm_mutex, objects_mutex, the emulator's lock.

#pragma once

#include "base/guest_scope.h"
#include "base/mutex.h"
#include "emu/emulator.h"

namespace fauxband::dropin {

using emu::kEmulatorLock;

// These two guard tables of the whole process. A forked child finds them free.
extern Mutex objects_mutex ABSL_ACQUIRED_BEFORE(kEmulatorLock);
extern Mutex cm_mutex ABSL_ACQUIRED_BEFORE(objects_mutex);

// The emulator's lock. It also guards whatever the emulator's callbacks touch. Nothing is
// transmitted under it: see Run.
class ABSL_SCOPED_LOCKABLE EmulatorLock {
 public:
  explicit EmulatorLock(emu::Emulator& emulator) ABSL_EXCLUSIVE_LOCK_FUNCTION(kEmulatorLock)
      : lock_(emulator) {}
  ~EmulatorLock() ABSL_UNLOCK_FUNCTION() = default;

 private:
  GuestScope guest_;
  emu::Emulator::Lock lock_;
};

// Emulator::Run, in which the thread cannot be cancelled.
template <typename Body>
auto Run(emu::Emulator& emulator, Body body) ABSL_LOCKS_EXCLUDED(kEmulatorLock) {
  const GuestScope guest;
  return emulator.Run(std::move(body));
}

}  // namespace fauxband::dropin
