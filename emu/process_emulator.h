#pragma once

#include "base/status.h"
#include "emu/emulator.h"

namespace fauxband::emu {

// The emulator that belongs to the process, through its forks and to its exit. Thread-safe.
class ProcessEmulator {
 public:
  static absl::StatusOr<Emulator*> Get() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  // Has Get return `stand_in` in place of the process's own, unless that is null. Returns the
  // previous stand-in.
  static Emulator* Substitute(Emulator* stand_in) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  // The analysis cannot follow a lock that is taken only if there is an emulator.
  static void BeforeFork() ABSL_NO_THREAD_SAFETY_ANALYSIS;
  static void AfterForkInParent() ABSL_NO_THREAD_SAFETY_ANALYSIS;
  static void AfterForkInChild() ABSL_NO_THREAD_SAFETY_ANALYSIS;

  static void AtExit();

 private:
  static void OnInput(int fd);
  static bool HasLostDescriptor(Emulator& emulator) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  static void AwaitBacklogs(Emulator& emulator) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
};

}  // namespace fauxband::emu
