#include "lockstep/stepper.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "base/crash_signals.h"
#include "lockstep/signals.h"
#include "lockstep/spin.h"

namespace fauxband::lockstep {
namespace {

using std::chrono::milliseconds;
using Event = Tracee::Event;

// 1 January 2030. Programs seed generators from the date, so the seed adds up to a day.
constexpr std::chrono::seconds kFirstDate(1'893'456'000);
constexpr uint64_t kSecondsOfDay = 86'400;

// A thread that makes this many calls in a row with no effect may be waiting for a file to change.
constexpr uint64_t kMostCallsWithoutEffect = 20'000;
constexpr uint64_t kCallsPerPoll = 16;

// How much of the CPU a loop with no system call gets before it is interrupted, which costs the run
// its repeatability. Looking at it takes single steps, and may take a small share of that time.
constexpr Time kPatienceWithCountingLoop = milliseconds(100);
constexpr Time kPatienceWithAnyLoop = milliseconds(3000);
constexpr Time kPatienceOnceInterrupted = milliseconds(20);
constexpr Time kFirstLook = milliseconds(4);
constexpr size_t kFewestSteps = 16;
constexpr size_t kMostSteps = 8192;
constexpr Time kCpuTimePerStep = std::chrono::microseconds(200);

Time CpuTimeOf(const Process& process) {
  clockid_t clock = {};
  timespec used = {};
  if (clock_getcpuclockid(process.pid, &clock) == 0) clock_gettime(clock, &used);
  return *TimeOf(used);
}

std::string WhatItDoes(const Thread& thread) {
  using enum Thread::State;
  switch (thread.state) {
    case kWaiting:
      return absl::StrCat("waits in ", WaitingCall::Of(thread.wait->call)->name);
    case kPolling:
    case kDormant:
      return thread.spin.has_value() ? "spins on memory" : "polls";
    case kInKernel:
      return "waits in the kernel";
    case kInVfork:
      return "waits in vfork";
    case kStopped:
      return "is stopped";
    default:
      return "runs";
  }
}

}  // namespace

World::World(std::shared_ptr<VirtualTime> time, uint64_t seed, const Schedule& schedule)
    : timeline(std::move(time), kStartOfRun,
               kFirstDate + std::chrono::seconds(Mix(seed) % kSecondsOfDay) - kStartOfRun),
      scheduler(timeline, seed, schedule),
      family(timeline, scheduler, waits, seed),
      sockets(family, outside, seed) {}

ThreadView ViewOf(const Thread& thread) {
  return {thread.process->pid,           thread.tracee.tid(), thread.name,
          thread.process->ProgramName(), WhatItDoes(thread),  thread.is_hardware,
          thread.process->has_hardware};
}

Effect Stepper::Step(Thread& thread) {
  for (Effect effect = Continue(thread);; effect = Advance(thread)) {
    if (thread.state != Thread::State::kGone && thread.tracee.is_dying()) {
      world_.family.Bury(*thread.process);
      effect = Effect::kSuspended;
    }
    if (Settle(thread, effect)) return effect;
  }
}

// What it was in the middle of when its last turn ended.
Effect Stepper::Continue(Thread& thread) {
  if (!std::exchange(thread.has_started, true)) return Effect::kProgress;
  if (thread.spin.has_value()) {
    if (!StillSpins(thread, *thread.spin)) {
      thread.spin.reset();
      thread.polling = {};
      return Effect::kNone;
    }
    world_.scheduler.AfterSpin(thread, /*is_new=*/false);
    return Effect::kStillSuspended;
  }
  if (thread.tracee.is_in_call() && !thread.tracee.is_at_entry()) {
    thread.tracee.Finish();
    return Effect::kProgress;
  }
  return thread.wait.has_value() ? world_.blocking.Resume(thread) : Effect::kNone;
}

bool Stepper::Settle(Thread& thread, Effect effect) {
  using enum Effect;
  Scheduler& scheduler = world_.scheduler;
  if (!thread.has_switch_points() && (effect == kProgress || effect == kInVain)) effect = kNone;
  if (effect == kNone && ++thread.calls_without_effect >= kMostCallsWithoutEffect &&
      thread.calls_without_effect % kCallsPerPoll == 0) {
    // A file may change by the time, for all that we know.
    ++thread.polling.reads;
    effect = kYield;
  }
  switch (effect) {
    case kUncounted:
    case kNone:
      return false;
    case kProgress:
      thread.calls_without_effect = 0;
      if (const std::optional<Preemption> preemption = scheduler.AtSwitchPoint(thread)) {
        if (observer_.on_preemption) observer_.on_preemption(ViewOf(thread), *preemption);
      }
      return true;
    case kInVain:
    case kYield:
      scheduler.AfterPollInVain(thread);
      return true;
    case kClockRead:
    case kCycleCounterRead:
      return scheduler.AfterClockRead(thread, effect == kCycleCounterRead);
    case kSuspended:
      thread.calls_without_effect = 0;
      scheduler.AfterSuspension(thread);
      return true;
    case kStillSuspended:
      return true;
  }
  return true;
}

// Run is about to return.
Effect Stepper::Pause(Thread& thread) {
  world_.scheduler.MakeReady(thread);
  return Effect::kStillSuspended;
}

Effect Stepper::Advance(Thread& thread) {
  if (thread.process->is_stopped && thread.tracee.has_stopped()) {
    thread.state = Thread::State::kStopped;
    return Effect::kSuspended;
  }
  return thread.tracee.is_at_entry() ? OnCall(thread) : RunOwnCode(thread);
}

// Whatever goes by real time here leaves no trace in the run, or else is noted as chance.
Effect Stepper::RunOwnCode(Thread& thread) {
  Tracee& tracee = thread.tracee;
  tracee.Resume();
  // The first tick may come at once.
  if (const std::optional<Event> event = tracee.AwaitBriefly()) return OnStop(thread, *event);
  const Time start = CpuTimeOf(*thread.process);
  for (Time next_look = thread.steps_of_last_spin > 0 ? Time(1) : kFirstLook;;) {
    if (const std::optional<Event> event = tracee.AwaitBriefly()) return OnStop(thread, *event);
    const Time used = CpuTimeOf(*thread.process) - start;
    const bool must_pause = must_pause_();
    if (used < next_look && !must_pause) continue;
    next_look = std::min(2 * used, used + kPatienceWithAnyLoop / 4);

    tracee.Interrupt();
    const Event event = tracee.Await();
    if (event == Event::kCall) {
      // It had stopped already, and the interrupt would break this call.
      tracee.Rewind();
    } else if (event != Event::kInterrupt) {
      return OnStop(thread, event);
    }
    if (must_pause) return Pause(thread);
    if (event == Event::kInterrupt) {
      if (const std::optional<Effect> effect = Examine(thread, used)) return *effect;
    }
    tracee.Resume();
  }
}

// Nothing if the thread is to go on with its computation.
std::optional<Effect> Stepper::Examine(Thread& thread, Time cpu_used) {
  std::optional<Spin> spin = FindSpin(
      thread, std::clamp<size_t>(cpu_used / kCpuTimePerStep,
                                 kFewestSteps + thread.steps_of_last_spin, 2 * kMostSteps));
  if (spin.has_value()) thread.steps_of_last_spin = std::min(StepsToFind(*spin), kMostSteps);
  if (!spin.has_value() || spin->counts) {
    const Time patience =
        spin.has_value()
            ? (has_interrupted_loop_ ? Time() : kPatienceWithCountingLoop)
            : (has_interrupted_loop_ ? kPatienceOnceInterrupted : kPatienceWithAnyLoop);
    const bool is_alone = !world_.scheduler.has_other_thread() && !world_.waits.has_unwatched() &&
                          world_.timeline.next_due() == kNever &&
                          !world_.waits.has_ready_descriptor();
    if (cpu_used < patience || (is_alone && !spin.has_value())) return std::nullopt;
    has_interrupted_loop_ = true;
    world_.outside.NoteChance(thread,
                              "was in a loop with no system call, and had to be interrupted");
  }
  thread.spin = std::move(spin);
  // The others' timeouts go on while it computes.
  if (!thread.spin.has_value()) world_.timeline.AdvanceTo(world_.timeline.After(cpu_used));
  world_.scheduler.AfterSpin(thread, /*is_new=*/true);
  return Effect::kStillSuspended;
}

Effect Stepper::OnStop(Thread& thread, Event event) {
  switch (event) {
    case Event::kCall:
      return OnCall(thread);
    case Event::kSignal:
      return OnSignal(thread);
    case Event::kGroupStop:
      world_.family.Stop(thread);
      return Effect::kSuspended;
    default:
      return Effect::kUncounted;
  }
}

Effect Stepper::OnSignal(Thread& thread) {
  const int signal = thread.tracee.signal();
  if (signal == SIGSEGV) {
    if (const std::optional<Effect> effect = world_.machine.Emulate(thread)) return *effect;
  }
  const bool is_caught = (Signals::Of(thread).caught & Signals::Bit(signal)) != 0;
  if (is_caught) thread.wait.reset();
  if (!is_caught && IsCrashSignal(signal) && HaltsAt(thread, Observer::Trouble::kCrash, signal))
    return Pause(thread);
  const siginfo_t info = thread.tracee.signal_info();
  const bool is_from_terminal =
      info.si_code == SI_KERNEL && (signal == SIGTSTP || signal == SIGWINCH);
  const bool is_from_stranger = info.si_code == SI_USER && info.si_pid != getpid() &&
                                !world_.family.BirthOf(info.si_pid).has_value();
  // A stop would look like a deadlock.
  if (is_from_terminal && signal == SIGTSTP) {
    thread.tracee.SuppressSignal();
  } else if (is_from_terminal || is_from_stranger) {
    world_.outside.NoteChance(thread, "got a signal from outside the run");
  }
  return Effect::kNone;
}

bool Stepper::HaltsAt(Thread& thread, Observer::Trouble trouble, int code) {
  return is_halted_ = observer_.on_trouble && observer_.on_trouble(ViewOf(thread), trouble, code);
}

Effect Stepper::PassOn(Thread& thread) {
  thread.tracee.Finish();
  return Effect::kUncounted;
}

// Unless the thread is about to lose its turn, and so the call would be made too late.
Effect Stepper::LetGo(Thread& thread) {
  thread.calls_without_effect + 1 < kMostCallsWithoutEffect ? thread.tracee.LetGo()
                                                            : thread.tracee.Finish();
  return Effect::kNone;
}

// Threads that really sleep

Effect Stepper::LetKernelFinish(Thread& thread, const std::function<bool()>& may_sleep) {
  thread.tracee.Resume();
  while (!thread.tracee.AwaitBriefly().has_value()) {
    if (!must_pause_() && !(may_sleep && thread.tracee.IsAsleep() && may_sleep())) continue;
    thread.state = Thread::State::kInKernel;
    in_kernel_.push_back(thread.tracee.tid());
    return Effect::kSuspended;
  }
  return Effect::kNone;
}

void Stepper::CollectFromKernel() {
  std::erase_if(in_kernel_, [this](pid_t tid) {
    Thread* const thread = world_.family.FindThread(tid);
    if (thread == nullptr || thread->state != Thread::State::kInKernel) return true;
    for (bool has_stopped = thread->tracee.Look().has_value(); !has_stopped;) {
      if (thread->tracee.IsAsleep() || must_pause_()) return false;
      has_stopped = thread->tracee.AwaitBriefly().has_value();
    }
    world_.scheduler.MakeReady(*thread);
    return true;
  });
}

void Stepper::InterruptThoseInKernel() {
  for (const pid_t tid : in_kernel_) {
    Thread* const thread = world_.family.FindThread(tid);
    if (thread == nullptr || !thread->tracee.IsAsleep()) continue;
    thread->tracee.Interrupt();
    thread->tracee.Await();
    world_.scheduler.MakeReady(*thread);
  }
}

}  // namespace fauxband::lockstep
