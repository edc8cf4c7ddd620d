#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "base/status.h"
#include "base/time.h"
#include "base/waiting.h"

namespace fauxband::emu {

// The lock of whichever emulator is in use, as annotations name it.
inline constexpr LockRole kEmulatorLock;

// Decides when the Engine works, and how a program waits for that: on the real clock or in virtual
// time.
class Driver {
 public:
  virtual ~Driver() = default;

  // Transmits what a call of the program has queued. If memory runs out, that is done later.
  virtual void Transmit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) = 0;
  // The program is about to look into a CQ that cannot satisfy it yet. Also transmits.
  virtual void BeforePoll() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) = 0;
  // The program has armed a CQ, and so may be about to sleep.
  virtual void AfterArm() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) = 0;

  // Whether the program has closed one of the emulator's descriptors, which fails the devices.
  virtual bool CheckDescriptorLost() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) { return false; }

  // The rest are described in emu/emulator.h.
  // `streak` is how many polls before this one were in vain too.
  virtual bool Idle(unsigned streak) ABSL_LOCKS_EXCLUDED(kEmulatorLock) = 0;
  virtual Wakeup Wait(absl::FunctionRef<bool()> done, Time deadline,
                      absl::FunctionRef<Wakeup()> sleep) ABSL_LOCKS_EXCLUDED(kEmulatorLock) = 0;
  virtual absl::Status CheckOtherThreadsRun() const = 0;
  virtual int polls_before_sleep() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) = 0;
};

}  // namespace fauxband::emu
