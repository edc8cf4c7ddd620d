#pragma once

#include "base/status.h"
#include "emu/emulator.h"

namespace fauxband::emu {

// The emulator that belongs to the process, through its forks and to its exit. Thread-safe.
class ProcessEmulator {
 public:
  static absl::StatusOr<Emulator*> Get();
  // Has Get return `stand_in` in place of the process's own, unless that is null. Returns the
  // previous stand-in.
  static Emulator* Substitute(Emulator* stand_in);

  static void BeforeFork();
  static void AfterForkInParent();
  static void AfterForkInChild();
  static void AtExit();
};

}  // namespace fauxband::emu
