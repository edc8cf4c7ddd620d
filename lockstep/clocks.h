// The calls that tell the time, and those that set timers.

#pragma once

#include <map>
#include <optional>

#include "base/unique_fd.h"
#include "lockstep/family.h"
#include "lockstep/outside.h"
#include "lockstep/thread.h"
#include "lockstep/timeline.h"

namespace fauxband::lockstep {

// Nothing for one that the kernel would refuse. One that is too long to hold is kNever.
std::optional<Time> TimeOf(const timespec& time);
std::optional<Time> TimeOf(const timeval& time);
timeval ToTimeval(Time time);

class Clocks {
 public:
  Clocks(Timeline& timeline, Family& family, Outside& outside)
      : timeline_(timeline), family_(family), outside_(outside) {}

  // Nothing if the call is none of these.
  std::optional<Effect> Handle(Thread& thread, const Call& call);
  // When `clock` will say `reading`.
  Time WhenReads(const Thread& thread, int clock, Time reading) const;
  // Puts the right count in place of what a read of a timerfd has brought.
  void AfterRead(const Thread& thread, const OpenFile& file, uint64_t buffer);

 private:
  // A timerfd is a pipe, since we can write to one of those from here.
  struct PipeTimer : IntervalTimer {
    using IntervalTimer::IntervalTimer;

    int clock = 0;
    UniqueFd writer;
  };

  Time Read(const Thread& thread, int clock) const;
  std::optional<Effect> TellTime(Thread& thread, const Call& call) const;
  void HideUsage(Thread& thread, const Call& call) const;

  // In timers.cc.
  std::optional<int64_t> HandleTimer(Thread& thread, const Call& call);
  itimerspec SettingOf(const IntervalTimer& timer) const;
  // Leaves it to be started. Returns the call's result.
  int64_t Set(const Thread& thread, IntervalTimer& timer, int clock, const Call& call) const;
  int64_t SetAlarm(Thread& thread, const Call& call);
  int64_t CreateSignalTimer(Thread& thread, const Call& call);
  int64_t UseSignalTimer(Thread& thread, const Call& call);
  void StartSignalTimer(Process& process, int id);
  int64_t CreatePipeTimer(Thread& thread, const Call& call);
  int64_t UsePipeTimer(Thread& thread, const Call& call);
  static void StartPipeTimer(PipeTimer& timer);

  Timeline& timeline_;
  Family& family_;
  Outside& outside_;
  std::map<FileId, PipeTimer> pipe_timers_;
  size_t pipe_timers_after_sweep_ = 0;
};

}  // namespace fauxband::lockstep
