#include "lockstep/scheduler.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>

#include "absl/hash/hash.h"

namespace fauxband::lockstep {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using enum Thread::State;

constexpr Time kTimeOfStep = microseconds(1);
constexpr Time kTimeOfClockRead = Time(50);
constexpr uint64_t kPointsPerTimeSlice = 10'000;

// The more often a thread has come to a place, the less likely it is to be preempted there. So
// start-up and shutdown, which happen once, are tried as hard as a hot loop.
constexpr std::array<uint64_t, 6> kReluctances = {2, 2, 3, 3, 5, 12};
constexpr uint64_t kVisitsAtFirstRate = 8;
constexpr uint64_t kRarestPreemption = 256;
// Well below the 0.1 s for which scripts commonly sleep.
constexpr Time kMostStallingOfThread = milliseconds(30);
// Stalls above 2 to this power, in microseconds, are rarer, so that the allowance lasts.
constexpr uint64_t kLongestCommonStall = 9;

// A poller pauses for this share of the time that it has waited, so it overshoots a deadline by
// little. The limits keep a loop that ends after a count from taking ages, and the second share
// makes an hour affordable all the same.
constexpr int kShareOfShortWait = 16;
constexpr int kShareOfLongWait = 8192;
constexpr Time kLongestPause = milliseconds(1);
constexpr Time kLongestPauseForClock = microseconds(100);
constexpr int64_t kGrowthOfBatch = 16;
constexpr int64_t kLargestBatch = 256;
// A loop that counts is expensive to run.
constexpr Time kShortestPauseOfCountingLoop = microseconds(100);

// After so many reads of one clock, a thread is taken to be waiting for it. Reads of the other one
// start the count again, or a calibration of one against the other would be off.
constexpr int kReadsOfOneClock = 8;
constexpr int kReadsOfBothClocks = 1024;

// A poller whose registers and stack bring nothing new for so long is not counting its polls.
constexpr uint64_t kRoundsBeforeLooking = 64;
constexpr uint64_t kRoundsUntilDormant = 4096;
constexpr size_t kMostStates = 512;
constexpr size_t kStackCompared = 4096;

uint64_t DigestOfState(Thread& thread) {
  const Registers& now = thread.tracee.registers();
  // The other registers do not outlast a call.
  const auto state = std::tuple(now.rip, now.rsp, now.rbx, now.rbp, now.r12, now.r13, now.r14,
                                now.r15, thread.memory().Read(now.rsp, kStackCompared));
  return absl::Hash<std::remove_const_t<decltype(state)>>()(state);
}

bool HasStoppedChanging(Thread& thread) {
  Polling& polling = thread.polling;
  if (polling.rounds < kRoundsBeforeLooking) return false;
  if (polling.states.size() == kMostStates) polling.states.clear();
  const bool is_new = polling.reads > 0 || polling.states.insert(DigestOfState(thread)).second;
  polling.rounds_unchanged = is_new ? 0 : polling.rounds_unchanged + 1;
  return polling.rounds_unchanged >= kRoundsUntilDormant;
}

}  // namespace

Scheduler::Scheduler(Timeline& timeline, uint64_t seed, const Schedule& schedule)
    : timeline_(timeline), policy_(schedule.policy) {
  for (const auto& [thread, point, stall] : schedule.preemptions) listed_[{thread, point}] = stall;
  SplitMix random(seed, 0);
  reluctance_ = kReluctances.at(random.Below(kReluctances.size()));
  longest_stall_ = 6 + 4 * random.Below(3);
}

Thread* Scheduler::TakeNext() {
  std::deque<Thread*>& queue = hardware_.empty() ? ready_ : hardware_;
  if (queue.empty()) return nullptr;
  Thread* const thread = queue.front();
  queue.pop_front();
  thread->state = kRunning;
  return thread;
}

void Scheduler::MakeReady(Thread& thread) {
  thread.timer.Stop();
  thread.state = kReady;
  thread.points_in_turn = 0;
  (thread.is_hardware ? hardware_ : ready_).push_back(&thread);
}

void Scheduler::Remove(Thread& thread) {
  thread.timer.Stop();
  if (thread.state == kReady) std::erase(thread.is_hardware ? hardware_ : ready_, &thread);
  if (thread.state == kPolling) std::erase(polling_, &thread);
  if (thread.state == kDormant) std::erase(dormant_, &thread);
}

void Scheduler::Charge(Thread& thread, Time span) {
  thread.process->cpu_time += span;
  timeline_.AdvanceTo(timeline_.now() + span);
}

void Scheduler::Wake(std::vector<Thread*>& threads) {
  for (Thread* thread : std::exchange(threads, {})) MakeReady(*thread);
}

void Scheduler::WakeDormant() { Wake(dormant_); }

void Scheduler::NoteProgress() {
  ++progress_;
  last_progress_ = timeline_.now();
  Wake(polling_);
  Wake(dormant_);
}

std::optional<Time> Scheduler::ChooseStall(Thread& thread) {
  if (policy_ == Schedule::Policy::kListed) {
    const auto listed = listed_.find({thread.name, thread.switch_points});
    return listed != listed_.end() ? std::optional(listed->second) : std::nullopt;
  }
  const Call call = thread.tracee.call();
  const uint64_t visits = ++thread.visits[{call.number, thread.tracee.registers().rsp}];
  if (!thread.preemptions.OneIn(
          std::min(reluctance_ * (1 + visits / kVisitsAtFirstRate), kRarestPreemption)))
    return std::nullopt;
  const uint64_t power = thread.preemptions.Below(longest_stall_ + 1);
  const Time stall = microseconds(uint64_t{1} << power);
  const bool may_stall = policy_ == Schedule::Policy::kStalls && power > 2 &&
                         (power <= kLongestCommonStall || thread.preemptions.OneIn(4)) &&
                         thread.stalled + stall <= kMostStallingOfThread;
  if (may_stall) return stall;
  return ready_.empty() ? std::nullopt : std::optional(Time());
}

std::optional<Preemption> Scheduler::AtSwitchPoint(Thread& thread) {
  AfterSuspension(thread);
  ++thread.switch_points;
  const std::optional<Time> stall = ChooseStall(thread);
  if (stall > Time()) {
    thread.state = kStalled;
    thread.stalled += *stall;
    thread.timer.Start(timeline_.After(*stall), [this, &thread] { MakeReady(thread); });
  } else if (stall.has_value() || ++thread.points_in_turn == kPointsPerTimeSlice) {
    MakeReady(thread);
  } else {
    thread.state = kReady;
    ready_.push_front(&thread);
  }
  if (!stall.has_value()) return std::nullopt;
  return Preemption{thread.name, thread.switch_points, *stall};
}

void Scheduler::AfterSuspension(Thread& thread) {
  thread.polling = {};
  Charge(thread, kTimeOfStep);
  NoteProgress();
}

// Pauses vary a little, so that pollers do not take turns in one order for ever.
void Scheduler::Pause(Thread& thread, Time at_least) {
  Polling& polling = thread.polling;
  if (polling.rounds++ == 0) {
    polling.since = timeline_.now();
    NoteProgress();
  }
  WakeDormant();
  const Time waited = timeline_.now() - polling.since;
  const Time longest = polling.looks_for_something ? kLongestPause : kLongestPauseForClock;
  Time pause = std::max(
      {at_least, std::min(waited / kShareOfShortWait, longest), waited / kShareOfLongWait});
  pause = pause / 2 + Time(thread.timing.Below(pause.count()));
  Charge(thread, kTimeOfClockRead);
  thread.process->cpu_time += pause;
  thread.state = kPolling;
  polling_.push_back(&thread);
  thread.timer.Start(timeline_.After(pause), [this, &thread] {
    std::erase(polling_, &thread);
    MakeReady(thread);
  });
}

int64_t Scheduler::NextBatch(Thread& thread) {
  Polling& polling = thread.polling;
  // A loop that reads a clock would spend a system call on each poll of the batch.
  polling.batch =
      polling.reads > 0 ? 0 : std::clamp<int64_t>(kGrowthOfBatch * polling.batch, 1, kLargestBatch);
  return std::max<int64_t>(polling.batch - 1, 0);
}

void Scheduler::AfterPollInVain(Thread& thread) {
  Polling& polling = thread.polling;
  const bool has_stopped_changing = HasStoppedChanging(thread);
  polling.looks_for_something = true;
  polling.reads = 0;
  polling.reads_in_a_row = {};
  if (!has_stopped_changing)
    return Pause(thread, kTimeOfStep * std::max<int64_t>(polling.batch, 1));
  thread.state = kDormant;
  dormant_.push_back(&thread);
}

bool Scheduler::AfterClockRead(Thread& thread, bool of_cycle_counter) {
  Polling& polling = thread.polling;
  // What a library reads for its own logs must not change the run.
  if (thread.has_switch_points()) Charge(thread, kTimeOfClockRead);
  polling.reads = std::min(polling.reads + 1, kReadsOfBothClocks);
  polling.reads_in_a_row[of_cycle_counter ? 0 : 1] = 0;
  int& in_a_row = polling.reads_in_a_row[of_cycle_counter ? 1 : 0];
  in_a_row = std::min(in_a_row + 1, kReadsOfOneClock);
  if (in_a_row == kReadsOfOneClock) polling.reads = 1;
  const bool waits = in_a_row == kReadsOfOneClock || polling.reads == kReadsOfBothClocks;
  if (waits) Pause(thread, kTimeOfStep);
  return waits;
}

void Scheduler::AfterSpin(Thread& thread, bool is_new) {
  if (is_new) AfterSuspension(thread);
  if (!thread.spin.has_value() || thread.spin->counts) {
    thread.polling.looks_for_something = true;
    return Pause(thread, kShortestPauseOfCountingLoop);
  }
  thread.state = kDormant;
  dormant_.push_back(&thread);
}

}  // namespace fauxband::lockstep
