// What the Stepper does with each system call.

#include <sys/epoll.h>
#include <sys/prctl.h>

#include <chrono>
#include <climits>

#include "base/hints.h"
#include "lockstep/call_numbers.h"
#include "lockstep/filter.h"
#include "lockstep/stepper.h"

namespace fauxband::lockstep {
namespace {

constexpr Time kTimeOfExec = std::chrono::milliseconds(1);

// A race needs a switch between what a thread has read from memory and the call that it then makes.
bool SwitchesBeforeCall(Thread& thread) {
  const bool has_one =
      thread.has_switch_points() && thread.polling.rounds == 0 && !thread.wait.has_value();
  return thread.has_point_before_call = has_one && !thread.has_point_before_call;
}

bool IsFifo(const Thread& thread, int folder, const std::string& name) {
  const std::string base = name.starts_with('/') ? "root"
                           : folder == AT_FDCWD  ? "cwd"
                                                 : absl::StrCat("fd/", folder);
  struct stat status = {};
  // Names such as /dev/stdin would mean our own files here, but opening those never waits.
  return stat(absl::StrCat("/proc/", thread.tracee.tid(), "/", base, "/", name).c_str(), &status) ==
             0 &&
         S_ISFIFO(status.st_mode);
}

}  // namespace

Effect Stepper::OnCall(Thread& thread) {
  const Call call = thread.tracee.call();
  if (PassesFilter(call)) return PassOn(thread);
  if (!Blocking::IsRestart(thread)) thread.wait.reset();
  if (call.number == kHintCall) return OnHint(thread, call);
  if (const std::optional<WaitingCall> traits = WaitingCall::Of(call))
    return OnWaitingCall(thread, *traits, call);
  std::optional<Effect> effect = OnCallOfFamily(thread, call);
  if (!effect.has_value()) effect = world_.clocks.Handle(thread, call);
  if (!effect.has_value()) effect = world_.machine.Handle(thread, call);
  if (!effect.has_value()) effect = world_.sockets.Handle(thread, call);
  return effect.has_value() ? *effect : OnOtherCall(thread, call);
}

Effect Stepper::OnHint(Thread& thread, const Call& call) {
  int64_t answer = 0;
  Effect effect = Effect::kNone;
  switch (static_cast<Hint>(call[0])) {
    case Hint::kEnterLibrary:
      if (!thread.is_in_library && !std::exchange(thread.has_point_before_call, true))
        return Effect::kProgress;
      thread.has_point_before_call = false;
      thread.is_in_library = true;
      break;
    case Hint::kLeaveLibrary:
      effect = Effect::kProgress;
      [[fallthrough]];
    case Hint::kLeaveInVain:
      thread.is_in_library = false;
      break;
    case Hint::kIdle:
      answer = Scheduler::NextBatch(thread);
      effect = Effect::kYield;
      break;
    case Hint::kHardwareThread:
      thread.is_hardware = thread.process->has_hardware = true;
      break;
    case Hint::kFinding:
      thread.tracee.Answer(0);
      return HaltsAt(thread, Observer::Trouble::kFinding, 0) ? Pause(thread) : Effect::kNone;
    case Hint::kBirthOf:
      answer = world_.family.BirthOf(call.Int(1)).value_or(Time()).count();
      break;
  }
  thread.tracee.Answer(answer);
  return effect;
}

Effect Stepper::OnWaitingCall(Thread& thread, const WaitingCall& traits, const Call& call) {
  using enum OpenFile::Kind;
  // Such as the adapter's doorbells, whose results make no difference to the schedule.
  if (!thread.has_switch_points() && ReturnsAtOnce(call)) return LetGo(thread);
  const bool is_output = traits.what == WaitingCall::For::kOutput;
  const OpenFile file = is_output || traits.what == WaitingCall::For::kInput
                            ? world_.outside.Identify(thread, call.Int(0))
                            : OpenFile{kChannel};
  // How a program buffers its output depends on where that goes, so such writes must not count. If
  // the reader is slow, the whole run waits.
  if (file.kind == kPlain || (is_output && (file.kind == kInherited || file.kind == kRandom)))
    return LetKernelFinish(thread);
  if (file.kind == kRandom) {
    thread.tracee.Finish();
    int64_t left = thread.tracee.result();
    for (const auto [start, size] : PiecesOf(thread, call)) {
      const size_t part = std::min<size_t>(size, std::max<int64_t>(left, 0));
      FillWithEntropy(thread, reinterpret_cast<uint64_t>(start), part);
      left -= static_cast<int64_t>(part);
    }
    return Effect::kNone;
  }
  if (file.kind == kTerminal && is_output) {
    // A terminal refuses any write while a signal is pending.
    Effect effect = Effect::kNone;
    world_.terminals.Write(thread, file, [&] {
      effect = LetKernelFinish(thread, [] { return true; });
      return effect == Effect::kNone && thread.tracee.result() > 0;
    });
    return effect == Effect::kNone ? Effect::kProgress : effect;
  }
  if (traits.what != WaitingCall::For::kTime && SwitchesBeforeCall(thread))
    return Effect::kProgress;
  return world_.blocking.Make(thread, traits, file);
}

std::optional<Effect> Stepper::OnCallOfFamily(Thread& thread, const Call& call) {
  Family& family = world_.family;
  switch (call.number) {
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
      return family.Clone(thread, call);
    case SYS_unshare:
      if ((call[0] & CLONE_NEWPID) == 0) return std::nullopt;
      thread.tracee.Answer(-EPERM);
      return Effect::kNone;
    case SYS_execve:
    case SYS_execveat:
      if (!family.Exec(thread)) return Effect::kNone;
      // So that a script which retries with no sleep gets somewhere.
      world_.timeline.AdvanceTo(world_.timeline.After(kTimeOfExec));
      error_.Update(world_.machine.AfterExec(thread));
      return error_.ok() ? Effect::kProgress : Pause(thread);
    case SYS_exit:
      return SwitchesBeforeCall(thread) ? Effect::kProgress : family.ExitThread(thread);
    case SYS_exit_group:
      if (SwitchesBeforeCall(thread)) return Effect::kProgress;
      if (const int status = call.Int(0) & 0xff;
          status != 0 && HaltsAt(thread, Observer::Trouble::kFailedExit, status))
        return Pause(thread);
      thread.tracee.Finish();
      return Effect::kNone;
    case SYS_kill:
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_sigqueueinfo:
    case SYS_rt_tgsigqueueinfo:
    case SYS_pidfd_send_signal:
      return family.SendSignal(thread, call);
    default:
      return std::nullopt;
  }
}

Effect Stepper::OnOtherCall(Thread& thread, const Call& call) {
  Outside& outside = world_.outside;
  const auto is_inherited = [&](int fd) {
    return outside.Identify(thread, fd).kind == OpenFile::Kind::kInherited;
  };
  switch (call.number) {
    case SYS_futex:
      return world_.blocking.WakeFutex(thread, call);
    case SYS_sched_yield:
      thread.tracee.Answer(0);
      return Effect::kYield;
    case SYS_open:
    case SYS_openat: {
      const bool has_folder = call.number == SYS_openat;
      const std::string path = thread.memory().ReadText(call[has_folder ? 1 : 0], PATH_MAX);
      if (world_.machine.OpenSteadyCopy(thread, path, call.Int(has_folder ? 2 : 1)))
        return Effect::kNone;
      if (!IsFifo(thread, has_folder ? call.Int(0) : AT_FDCWD, path)) return LetGo(thread);
      // Its two ends must be in the kernel at once.
      const Effect effect = LetKernelFinish(thread, [] { return true; });
      CollectFromKernel();
      return effect;
    }
    case SYS_access:
    case SYS_stat:
    case SYS_lstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_readlink:
    case SYS_fcntl:
      return LetGo(thread);
    // These give up at once while a signal is pending.
    case SYS_splice:
    case SYS_tee:
    case SYS_vmsplice:
    case SYS_sendfile:
      return LetKernelFinish(thread, [&] {
        outside.NoteChance(thread, "waited in splice or sendfile");
        return !is_inherited(call.Int(call.number == SYS_splice ? 2 : 0));
      });
    case SYS_epoll_ctl:
      thread.process->listens_outside |= call.Int(1) == EPOLL_CTL_ADD && is_inherited(call.Int(2));
      break;
    case SYS_prctl:
      if (call.Int(0) == PR_SET_PDEATHSIG) thread.process->parent_death_signal = call.Int(1);
      break;
    case SYS_ioctl:
      world_.terminals.BeforeControl(thread, call);
      break;
    default:
      break;
  }
  return LetKernelFinish(thread);
}

}  // namespace fauxband::lockstep
