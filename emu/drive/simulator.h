// Drives a fabric in virtual time, for one thread.
//
// Nothing happens between calls of RunUntil and RunFor, except that an empty poll lets time pass.
// A frame takes one microsecond to travel. The same calls give the same results every time.

#pragma once

#include <functional>
#include <list>

#include "base/futex_lock.h"
#include "base/time.h"
#include "emu/drive/clocks.h"
#include "emu/drive/driver.h"
#include "emu/drive/engine.h"

namespace fauxband::emu {

class Simulator final : public Driver {
 public:
  // What a background thread would do on the real clock.
  class Task final : public Service {
   public:
    Task(Simulator& simulator, ServiceFunction function);
    ~Task() override;

    // Has it run before any more time passes.
    void Request() override { due_ = Time::min(); }

   private:
    friend class Simulator;

    Simulator& simulator_;
    ServiceFunction function_;
    Time due_ = kNever;
    // Set while the function runs, to a flag that tells its caller of the task's destruction.
    bool* destroyed_ = nullptr;
  };

  // `mutex` is the emulator's lock, and `clock` is the fabric's.
  Simulator(Engine& engine, FutexLock& mutex, VirtualClock& clock)
      : engine_(engine), mutex_(mutex), clock_(clock) {}

  // The emulator's lock is not held while `done` is called. kStuck is also reported on stderr.
  Wakeup RunUntil(absl::FunctionRef<bool()> done, Time deadline = kNever)
      ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  void RunFor(Time duration) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  // Until no frame is on its way. Timers that lie further ahead stay pending.
  void Settle() ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  // Frames move only when time passes.
  void Transmit() override {}
  void BeforePoll() override {}
  void AfterArm() override {}
  bool Idle(unsigned streak) override;
  Wakeup Wait(absl::FunctionRef<bool()> done, Time deadline,
              absl::FunctionRef<Wakeup()> /*sleep*/) override {
    return RunUntil(done, deadline);
  }
  absl::Status CheckOtherThreadsRun() const override {
    return ErrnoError(EDEADLK, "a simulation has only one thread");
  }
  int polls_before_sleep() const override { return 0; }
  absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) override {
    return std::make_unique<Task>(*this, std::move(function));
  }

 private:
  FutexLock& mutex() const ABSL_LOCK_RETURNED(kEmulatorLock) { return mutex_; }
  // Goes on to the next thing that happens. False, with the clock at `limit`, if that is later.
  bool Step(Time limit) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  Task* NextTask() const;
  void RunTask(Task& task) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  bool is_moving() const;
  Time now() const { return clock_.Now(); }

  // There is only one thread, so it reads the engine without the lock. It takes the lock to run the
  // engine, whose callbacks require that.
  Engine& engine_;
  FutexLock& mutex_;
  VirtualClock& clock_;
  std::list<Task*> tasks_;
};

}  // namespace fauxband::emu
