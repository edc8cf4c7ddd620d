// Drives a fabric in virtual time, for one thread.
//
// Nothing happens between calls of RunUntil and RunFor, except that an empty poll lets time pass.
// A frame takes one microsecond to travel. The same calls give the same results every time.

#pragma once

#include <functional>
#include <list>

#include "base/futex_lock.h"
#include "base/time.h"
#include "emu/fabric/driver.h"
#include "emu/fabric/fabric.h"

namespace fauxband::emu {

class Simulator final : public Driver {
 public:
  enum class Outcome {
    kDone,
    kTimedOut,
    // Nothing is left that could end the wait. This is also reported on stderr.
    kStuck,
  };

  // What a background thread would do on the real clock. Its function runs with no lock held, and
  // returns when it next wants to run. It may destroy the task.
  class Task {
   public:
    Task(Simulator& simulator, std::function<Time()> function);
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task();

    // Has it run before any more time passes.
    void Request() { due_ = Time::min(); }

   private:
    friend class Simulator;

    Simulator& simulator_;
    std::function<Time()> function_;
    Time due_ = kNever;
    // Set while the function runs, to a flag that tells its caller of the task's destruction.
    bool* destroyed_ = nullptr;
  };

  // `mutex` is the emulator's lock, and `clock` is the fabric's.
  Simulator(Fabric& fabric, FutexLock& mutex, Time& clock)
      : fabric_(fabric), mutex_(mutex), now_(clock) {}

  // The emulator's lock must not be held for these, and is not held while `done` is called.
  Outcome RunUntil(const std::function<bool()>& done, Time deadline = kNever);
  // RunUntil with a timeout. DEADLINE_EXCEEDED, or FAILED_PRECONDITION if it is stuck.
  absl::Status Wait(const std::function<bool()>& done, Time timeout);
  void RunFor(Time duration);
  // Until no frame is on its way. Timers that lie further ahead stay pending.
  void Settle();

  void AfterCall() override {}
  void BeforePoll() override {}
  void AfterArm() override {}
  bool Idle(unsigned streak) override;

 private:
  // Goes on to the next thing that happens. False, with the clock at `limit`, if that is later.
  bool Step(Time limit);
  Task* NextTask() const;
  void RunTask(Task& task);
  bool is_moving() const;

  Fabric& fabric_;
  FutexLock& mutex_;
  Time& now_;
  std::list<Task*> tasks_;
};

}  // namespace fauxband::emu
