// Runs one thread until another may have its turn.

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/status.h"
#include "lockstep/blocking.h"
#include "lockstep/clocks.h"
#include "lockstep/family.h"
#include "lockstep/machine.h"
#include "lockstep/outside.h"
#include "lockstep/scheduler.h"
#include "lockstep/sockets.h"
#include "lockstep/supervisor.h"
#include "lockstep/terminals.h"
#include "lockstep/thread.h"
#include "lockstep/timeline.h"
#include "lockstep/waits.h"

namespace fauxband::lockstep {

// The parts of the supervisor. Each uses only those before it.
struct World {
  World(std::shared_ptr<VirtualTime> time, uint64_t seed, const Schedule& schedule);

  Outside outside;
  Timeline timeline;
  Scheduler scheduler;
  Waits waits{scheduler};
  Family family;
  Machine machine{timeline, family, outside};
  Clocks clocks{timeline, family, outside};
  Sockets sockets;
  Terminals terminals{family, outside};
  Blocking blocking{timeline, waits, clocks, sockets, outside};
};

ThreadView ViewOf(const Thread& thread);

class Stepper {
 public:
  // `must_pause` is asked now and then while a thread keeps the core.
  Stepper(World& world, const Observer& observer, std::function<bool()> must_pause)
      : world_(world), observer_(observer), must_pause_(std::move(must_pause)) {}

  // Returns how its turn has ended. The scheduler knows of that by then.
  Effect Step(Thread& thread);
  // Finds those of the threads in the kernel that have woken, and waits until they have stopped.
  void CollectFromKernel();
  // Ends the calls of the rest, which the kernel will make again.
  void InterruptThoseInKernel();

  // Whether the observer has ended the run, since this was last called.
  bool TakeHalt() { return std::exchange(is_halted_, false); }
  // Why the run cannot go on.
  const absl::Status& error() const { return error_; }

 private:
  Effect Continue(Thread& thread);
  Effect Advance(Thread& thread);
  // Whether it has ended the thread's turn.
  bool Settle(Thread& thread, Effect effect);
  Effect Pause(Thread& thread);

  Effect RunOwnCode(Thread& thread);
  std::optional<Effect> Examine(Thread& thread, Time cpu_used);
  Effect OnStop(Thread& thread, Tracee::Event event);
  Effect OnSignal(Thread& thread);
  bool HaltsAt(Thread& thread, Observer::Trouble trouble, int code);

  // In calls.cc.
  Effect OnCall(Thread& thread);
  Effect OnHint(Thread& thread, const Call& call);
  Effect OnWaitingCall(Thread& thread, const WaitingCall& traits, const Call& call);
  std::optional<Effect> OnCallOfFamily(Thread& thread, const Call& call);
  Effect OnOtherCall(Thread& thread, const Call& call);
  // As if the thread had not stopped for the call.
  static Effect PassOn(Thread& thread);
  static Effect LetGo(Thread& thread);
  // `may_sleep` says whether it would then be waiting for another thread of the run.
  Effect LetKernelFinish(Thread& thread, const std::function<bool()>& may_sleep = nullptr);

  World& world_;
  const Observer& observer_;
  const std::function<bool()> must_pause_;
  // By their tids.
  std::vector<pid_t> in_kernel_;
  // From then on there is nothing to lose by interrupting another at once.
  bool has_interrupted_loop_ = false;
  bool is_halted_ = false;
  absl::Status error_;
};

}  // namespace fauxband::lockstep
