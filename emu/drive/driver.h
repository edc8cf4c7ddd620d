#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "base/time.h"
#include "base/waiting.h"

namespace fauxband::emu {

// Decides when the Engine works, and how a program waits for that: on the real clock or in virtual
// time.
class Driver {
 public:
  virtual ~Driver() = default;

  // These three are called with the emulator's lock held.
  // Transmits what a call of the program has queued. If memory runs out, that is done later.
  virtual void Transmit() = 0;
  // The program is about to look into a CQ that cannot satisfy it yet.
  virtual void BeforePoll() = 0;
  // The program has armed a CQ, and so may be about to sleep.
  virtual void AfterArm() = 0;

  // The rest are called without it, and are described in emu/emulator.h.
  // `streak` is how many polls before this one were in vain too.
  virtual bool Idle(unsigned streak) = 0;
  virtual Wakeup Wait(absl::FunctionRef<bool()> done, Time deadline,
                      absl::FunctionRef<Wakeup()> sleep) = 0;
  virtual absl::Status CheckOtherThreadsRun() const = 0;
  virtual int polls_before_sleep() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) = 0;
};

}  // namespace fauxband::emu
