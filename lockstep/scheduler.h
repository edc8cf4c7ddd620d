// Decides which thread runs next, and how much virtual time its work takes.

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lockstep/schedule.h"
#include "lockstep/thread.h"
#include "lockstep/timeline.h"

namespace fauxband::lockstep {

class Scheduler {
 public:
  Scheduler(Timeline& timeline, uint64_t seed, const Schedule& schedule);

  // Null if none is ready.
  Thread* TakeNext();
  bool has_ready_thread() const { return !hardware_.empty() || !ready_.empty(); }
  // Whether one is ready, or looks for something now and then.
  bool has_other_thread() const {
    return has_ready_thread() || !polling_.empty() || !dormant_.empty();
  }
  // Behind those that are ready already.
  void MakeReady(Thread& thread);
  void Remove(Thread& thread);

  // Each of these ends the turn of a thread.

  // Returns the preemption, if there is one.
  std::optional<Preemption> AtSwitchPoint(Thread& thread);
  void AfterPollInVain(Thread& thread);
  // `is_new` if it has done anything else since it last spun.
  void AfterSpin(Thread& thread, bool is_new);
  void AfterSuspension(Thread& thread);
  // Only if it seems to be waiting for the time to pass, which this returns.
  bool AfterClockRead(Thread& thread, bool of_cycle_counter);

  // How many polls a thread that gives hints may make before its next.
  static int64_t NextBatch(Thread& thread);
  // Something has happened that a thread may be polling for.
  void NoteProgress();
  uint64_t progress() const { return progress_; }
  Time last_progress() const { return last_progress_; }
  void WakeDormant();
  // The seed picks no further preemption.
  void StopPreempting() { policy_ = Schedule::Policy::kListed; }

 private:
  std::optional<Time> ChooseStall(Thread& thread);
  void Charge(Thread& thread, Time span);
  void Pause(Thread& thread, Time span);
  void Wake(std::vector<Thread*>& threads);

  Timeline& timeline_;
  Schedule::Policy policy_;
  std::map<std::pair<std::string, uint64_t>, Time> listed_;
  // By the seed: how seldom threads are preempted, and the longest stall as a power of two.
  uint64_t reluctance_;
  uint64_t longest_stall_;

  std::deque<Thread*> hardware_;
  std::deque<Thread*> ready_;
  std::vector<Thread*> polling_;
  std::vector<Thread*> dormant_;
  uint64_t progress_ = 0;
  Time last_progress_ = {};
};

}  // namespace fauxband::lockstep
