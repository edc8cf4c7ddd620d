// What the emulator tells the supervisor of a deterministic run: where threads may be switched, and
// when one polls in vain. Call these only in a process that has a supervisor.

#pragma once

#include <memory>

#include "base/hints.h"
#include "emu/wire/clock.h"

namespace fauxband::emu::cooperation {

// Around a call of the program's. They nest, and only the outermost is a switch point.
void EnterCall();
void LeaveCall();
// The call that is under way, or about to begin, does something.
void NoteWork();
void NoteEmptyPoll();
// True if other threads have had a turn.
bool Idle();

class CallScope {
 public:
  explicit CallScope(bool is_supervised) : is_supervised_(is_supervised) {
    if (is_supervised_) [[unlikely]]
      EnterCall();
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope() {
    if (is_supervised_) [[unlikely]]
      LeaveCall();
  }

 private:
  const bool is_supervised_;
};

// The supervisor's time, without a system call. Thread-safe.
class SupervisedClock final : public Clock {
 public:
  // Null if the process has no supervisor.
  static std::unique_ptr<SupervisedClock> Open();

  Time Now() const override { return time_->monotonic; }
  Time ToWallClock(Time reading) const override { return reading + time_->date_of_boot; }

 private:
  explicit SupervisedClock(std::shared_ptr<VirtualTime> time) : time_(std::move(time)) {}

  const std::shared_ptr<VirtualTime> time_;
};

}  // namespace fauxband::emu::cooperation
