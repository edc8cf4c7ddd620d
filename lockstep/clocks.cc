#include "lockstep/clocks.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>

#include <chrono>

#include "lockstep/call_numbers.h"

namespace fauxband::lockstep {
namespace {

constexpr Time kSecond = std::chrono::seconds(1);
constexpr Time kClockTick = std::chrono::milliseconds(10);

bool IsCpuClock(int clock) {
  return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

bool IsDateClock(int clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ||
         clock == CLOCK_REALTIME_ALARM || clock == CLOCK_TAI;
}

}  // namespace

std::optional<Time> TimeOf(const timespec& time) {
  if (time.tv_sec < 0 || time.tv_nsec < 0 || time.tv_nsec >= kSecond.count()) return std::nullopt;
  return time.tv_sec < kNever / kSecond ? time.tv_sec * kSecond + Time(time.tv_nsec) : kNever;
}

std::optional<Time> TimeOf(const timeval& time) {
  // select takes any number of microseconds.
  const auto [seconds, microseconds] = std::lldiv(time.tv_usec, std::micro::den);
  if (time.tv_sec > kNever / kSecond) return kNever;
  return TimeOf(timespec{time.tv_sec + seconds, microseconds * 1000});
}

timeval ToTimeval(Time time) { return {time / kSecond, (time % kSecond).count() / 1000}; }

Time Clocks::Read(const Thread& thread, int clock) const {
  if (IsCpuClock(clock)) return thread.process->cpu_time;
  return timeline_.now() + (IsDateClock(clock) ? timeline_.date_of_boot() : Time());
}

Time Clocks::WhenReads(const Thread& thread, int clock, Time reading) const {
  return reading == kNever ? kNever : timeline_.After(reading - Read(thread, clock));
}

std::optional<Effect> Clocks::TellTime(Thread& thread, const Call& call) const {
  const AddressSpace& memory = thread.memory();
  const auto put = [&memory](uint64_t address, const auto& value) {
    return address == 0 || memory.Put(address, value);
  };
  const Time date = Read(thread, CLOCK_REALTIME);
  int64_t result = 0;
  bool is_written = false;
  switch (call.number) {
    case SYS_clock_gettime:
      if (call.Int(0) > CLOCK_TAI) return std::nullopt;
      is_written = memory.Put(call[1], ToTimespec(Read(thread, call.Int(0))));
      break;
    case SYS_gettimeofday:
      is_written = put(call[0], ToTimeval(date)) && put(call[1], (struct timezone){});
      break;
    case SYS_time:
      result = date / kSecond;
      is_written = put(call[0], result);
      break;
    case SYS_times:
      result = timeline_.now() / kClockTick;
      is_written = put(call[0], tms{.tms_utime = thread.process->cpu_time / kClockTick});
      break;
    case SYS_getrusage:
      is_written = memory.Put(
          call[1], rusage{.ru_utime = ToTimeval(
                              call.Int(0) == RUSAGE_CHILDREN ? Time() : thread.process->cpu_time)});
      break;
    default:
      return std::nullopt;
  }
  thread.tracee.Answer(is_written ? result : -EFAULT);
  return Effect::kClockRead;
}

// The load and the free memory of the machine change as the time does.
void Clocks::HideUsage(Thread& thread, const Call& call) const {
  struct sysinfo real = {};
  sysinfo(&real);
  const struct sysinfo steady = {.uptime = timeline_.now() / kSecond,
                                 .totalram = real.totalram,
                                 .freeram = real.totalram / 2,
                                 .procs = 1,
                                 .mem_unit = real.mem_unit};
  thread.tracee.Answer(thread.memory().Put(call[0], steady) ? 0 : -EFAULT);
}

std::optional<Effect> Clocks::Handle(Thread& thread, const Call& call) {
  if (const std::optional<Effect> effect = TellTime(thread, call)) return effect;
  if (call.number == SYS_sysinfo) {
    HideUsage(thread, call);
    return Effect::kNone;
  }
  const std::optional<int64_t> result = HandleTimer(thread, call);
  if (!result.has_value()) return std::nullopt;
  thread.tracee.Answer(*result);
  const bool tells_time = call.number == SYS_timer_gettime || call.number == SYS_timerfd_gettime ||
                          call.number == SYS_getitimer;
  return tells_time ? Effect::kClockRead : Effect::kNone;
}

}  // namespace fauxband::lockstep
