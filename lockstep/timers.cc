// The timers of Clocks: alarm and setitimer, timer_create, and timerfd.

#include <poll.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#include <array>
#include <chrono>
#include <climits>

#include "base/os.h"
#include "lockstep/call_numbers.h"
#include "lockstep/clocks.h"
#include "lockstep/signals.h"

namespace fauxband::lockstep {
namespace {

constexpr int kAlarmId = -1;

bool HasNoReader(const UniqueFd& pipe) {
  pollfd writer = {.fd = pipe.get()};
  return poll(&writer, 1, 0) > 0;
}

// Moves a timer that is due to its next expiry, and returns how many have passed.
uint64_t CountExpiries(IntervalTimer& timer, Time now) {
  const uint64_t count = timer.interval > Time() ? 1 + (now - timer.due) / timer.interval : 1;
  const bool repeats = timer.interval > Time() && timer.interval < kNever / 4;
  timer.due = repeats ? timer.due + static_cast<int64_t>(count) * timer.interval : kNever;
  return count;
}

}  // namespace

std::optional<int64_t> Clocks::HandleTimer(Thread& thread, const Call& call) {
  switch (call.number) {
    case SYS_setitimer:
    case SYS_getitimer:
      if (call.Int(0) == ITIMER_REAL) return SetAlarm(thread, call);
      if (call.number == SYS_setitimer &&
          TimeOf(thread.memory().Get<itimerval>(call[1]).value_or(itimerval{}).it_value) > Time())
        outside_.NoteChance(thread, "set a timer on its real use of the CPU");
      return std::nullopt;
    case SYS_alarm:
      return SetAlarm(thread, call);
    case SYS_timer_create:
      return CreateSignalTimer(thread, call);
    case SYS_timer_settime:
    case SYS_timer_gettime:
    case SYS_timer_getoverrun:
    case SYS_timer_delete:
      return UseSignalTimer(thread, call);
    case SYS_timerfd_create:
      return CreatePipeTimer(thread, call);
    case SYS_timerfd_settime:
    case SYS_timerfd_gettime:
      return UsePipeTimer(thread, call);
    default:
      return std::nullopt;
  }
}

itimerspec Clocks::SettingOf(const IntervalTimer& timer) const {
  IntervalTimer next(timeline_);
  next.due = timer.due;
  next.interval = timer.interval;
  if (next.due <= timeline_.now()) CountExpiries(next, timeline_.now());
  return {ToTimespec(timer.interval),
          ToTimespec(next.due == kNever ? Time() : next.due - timeline_.now())};
}

// timer_settime and timerfd_settime take the same arguments.
int64_t Clocks::Set(const Thread& thread, IntervalTimer& timer, int clock, const Call& call) const {
  static_assert(TIMER_ABSTIME == TFD_TIMER_ABSTIME);
  const std::optional<itimerspec> setting = thread.memory().Get<itimerspec>(call[2]);
  if (!setting.has_value()) return -EFAULT;
  const std::optional<Time> value = TimeOf(setting->it_value);
  const std::optional<Time> interval = TimeOf(setting->it_interval);
  if (!value.has_value() || !interval.has_value()) return -EINVAL;
  if (call[3] != 0) thread.memory().Put(call[3], SettingOf(timer));
  timer.interval = *interval;
  timer.due =
      (call[1] & TIMER_ABSTIME) != 0 ? WhenReads(thread, clock, *value) : timeline_.After(*value);
  if (*value == Time()) timer.due = kNever;
  return 0;
}

// Timers that send signals

int64_t Clocks::SetAlarm(Thread& thread, const Call& call) {
  SignalTimer& timer = thread.process->timers.try_emplace(kAlarmId, timeline_).first->second;
  const itimerspec before = SettingOf(timer);
  const Time left = *TimeOf(before.it_value);
  const itimerval old = {ToTimeval(timer.interval), ToTimeval(left)};
  if (call.number == SYS_getitimer) return thread.memory().Put(call[1], old) ? 0 : -EFAULT;

  itimerval wanted = {.it_value = {.tv_sec = static_cast<unsigned>(call[0])}};
  if (call.number == SYS_setitimer) {
    wanted = thread.memory().Get<itimerval>(call[1]).value_or(itimerval{});
    if (call[2] != 0) thread.memory().Put(call[2], old);
  }
  const std::optional<Time> value = TimeOf(wanted.it_value);
  const std::optional<Time> interval = TimeOf(wanted.it_interval);
  if (!value.has_value() || !interval.has_value()) return -EINVAL;
  timer.due = *value > Time() ? timeline_.After(*value) : kNever;
  timer.interval = *interval;
  StartSignalTimer(*thread.process, kAlarmId);
  if (call.number != SYS_alarm || left == Time()) return 0;
  return std::max<int64_t>(std::chrono::round<std::chrono::seconds>(left).count(), 1);
}

int64_t Clocks::CreateSignalTimer(Thread& thread, const Call& call) {
  Process& process = *thread.process;
  const int id = process.next_timer_id;
  std::optional<sigevent> event =
      sigevent{.sigev_value = {id}, .sigev_signo = SIGALRM, .sigev_notify = SIGEV_SIGNAL};
  if (call[1] != 0) event = thread.memory().Get<sigevent>(call[1]);
  if (!event.has_value() || !thread.memory().Put(call[2], id)) return -EFAULT;
  const bool has_signal = event->sigev_signo > 0 && event->sigev_signo < NSIG;
  if (call.Int(0) > CLOCK_TAI || (event->sigev_notify != SIGEV_NONE && !has_signal)) return -EINVAL;
  SignalTimer& timer = process.timers.try_emplace(process.next_timer_id++, timeline_).first->second;
  timer.clock = call.Int(0);
  timer.event = *event;
  return 0;
}

int64_t Clocks::UseSignalTimer(Thread& thread, const Call& call) {
  const auto found = thread.process->timers.find(call.Int(0));
  if (found == thread.process->timers.end() || found->first == kAlarmId) return -EINVAL;
  SignalTimer& timer = found->second;
  switch (call.number) {
    case SYS_timer_gettime:
      return thread.memory().Put(call[1], SettingOf(timer)) ? 0 : -EFAULT;
    case SYS_timer_getoverrun:
      return timer.overruns;
    case SYS_timer_delete:
      thread.process->timers.erase(found);
      return 0;
    default:
      const int64_t result = Set(thread, timer, timer.clock, call);
      StartSignalTimer(*thread.process, found->first);
      return result;
  }
}

void Clocks::StartSignalTimer(Process& process, int id) {
  SignalTimer& timer = process.timers.at(id);
  if (timer.event.sigev_notify == SIGEV_NONE) return;
  timer.timer.Start(timer.due, [this, &process, &timer, id] {
    const uint64_t expiries = CountExpiries(timer, timeline_.now());
    StartSignalTimer(process, id);
    const int signal = timer.event.sigev_signo;
    const bool is_for_thread = timer.event.sigev_notify == SIGEV_THREAD_ID;
    const Thread* const target = is_for_thread ? family_.FindThread(timer.event._sigev_un._tid)
                                               : process.threads.begin()->second;
    if (target == nullptr) return;
    if (id == kAlarmId) return family_.Signal(process.pid, signal);
    // A timer has one signal pending at most.
    const bool is_pending = (Signals::Of(*target).pending & Signals::Bit(signal)) != 0;
    timer.overruns = static_cast<int>(
        std::min<uint64_t>(expiries + (is_pending ? timer.overruns : -1), INT_MAX));
    if (is_pending) return;
    siginfo_t info = {.si_signo = signal, .si_code = SI_TIMER};
    info.si_timerid = id;
    info.si_overrun = timer.overruns;
    info.si_value = timer.event.sigev_value;
    is_for_thread ? syscall(SYS_rt_tgsigqueueinfo, process.pid, target->tracee.tid(), signal, &info)
                  : syscall(SYS_rt_sigqueueinfo, process.pid, signal, &info);
    family_.AfterSignal(process, signal);
  });
}

// Timers that are descriptors

int64_t Clocks::CreatePipeTimer(Thread& thread, const Call& call) {
  static_assert(TFD_CLOEXEC == O_CLOEXEC && TFD_NONBLOCK == O_NONBLOCK);
  if (pipe_timers_.size() > 2 * pipe_timers_after_sweep_) {
    std::erase_if(pipe_timers_, [](const auto& each) { return HasNoReader(each.second.writer); });
    pipe_timers_after_sweep_ = pipe_timers_.size();
  }
  // The kernel judges the arguments.
  const int64_t real = thread.Inject(call);
  if (real < 0) return real;
  thread.Inject(Call::Of(SYS_close, real));
  const uint64_t scratch = thread.tracee.scratch();
  if (const int64_t error = thread.Inject(Call::Of(SYS_pipe2, scratch, call[1]))) return error;
  const auto [reader, writer] =
      thread.memory().Get<std::array<int, 2>>(scratch).value_or(std::array{-1, -1});
  PipeTimer& timer =
      pipe_timers_.try_emplace(outside_.Identify(thread, reader).id, timeline_).first->second;
  timer.clock = call.Int(0);
  timer.writer = thread.Reopen(writer, O_WRONLY);
  thread.Inject(Call::Of(SYS_close, writer));
  return reader;
}

int64_t Clocks::UsePipeTimer(Thread& thread, const Call& call) {
  const auto found = pipe_timers_.find(outside_.Identify(thread, call.Int(0)).id);
  // The kernel says what is wrong with the descriptor.
  if (found == pipe_timers_.end()) return thread.Inject(call);
  PipeTimer& timer = found->second;
  if (call.number == SYS_timerfd_gettime)
    return thread.memory().Put(call[1], SettingOf(timer)) ? 0 : -EFAULT;
  if (const int64_t error = Set(thread, timer, timer.clock, call)) return error;
  uint64_t unread = 0;
  (void)!read(thread.Reopen(call.Int(0), O_RDONLY).get(), &unread, sizeof unread);
  StartPipeTimer(timer);
  return 0;
}

// As in the kernel, it is started again only when it has been read.
void Clocks::StartPipeTimer(PipeTimer& timer) {
  timer.timer.Start(timer.due, [&timer] {
    const uint64_t count = 1;
    if (!HasNoReader(timer.writer)) (void)!write(timer.writer.get(), &count, sizeof count);
  });
}

void Clocks::AfterRead(const Thread& thread, const OpenFile& file, uint64_t buffer) {
  const auto found = pipe_timers_.find(file.id);
  if (found == pipe_timers_.end()) return;
  thread.memory().Put(buffer, CountExpiries(found->second, timeline_.now()));
  StartPipeTimer(found->second);
}

}  // namespace fauxband::lockstep
