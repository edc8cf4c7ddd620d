#include "emu/drive/progress_thread.h"

#include <new>
#include <utility>
#include <vector>

#include "base/hints.h"
#include "base/os.h"
#include "base/service_thread.h"

namespace fauxband::emu {
namespace {

using std::chrono::milliseconds;

// More than the few polls that an event-driven program makes after each event.
constexpr unsigned kPollsForLease = 32;
constexpr Time kLease = milliseconds(1);
// This many polls in one lease serve the timers and every queue, so the thread can sleep on.
constexpr unsigned kPollsForRest = 1024;
constexpr Time kLongestRest = 4 * kLease;
// A poll that finds frames takes longer, and counts as that many empty ones.
constexpr unsigned kPollsPerFind = 16;
// So does one that asks the kernel for packets from the wire.
constexpr unsigned kPollsPerSystemCall = 16;
constexpr unsigned kBytesPerPoll = 256;
// A call delivers this many rounds of loopback frames, a few megabytes. The thread does the rest.
constexpr int kRoundsPerCall = 16;
// How many polls a thread lingers for: long enough for the peer's thread to wake up. It is a count,
// so that it takes longer on a slow or emulated machine, as a wake-up does.
constexpr uint64_t kLinger = 4096;
constexpr Time kRetryWithoutMemory = milliseconds(50);

}  // namespace

absl::StatusOr<std::unique_ptr<ProgressThread>> ProgressThread::Start(Engine& engine,
                                                                      FutexLock& mutex,
                                                                      bool is_supervised) {
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<Alarm> alarm, Alarm::Create());
  std::unique_ptr<ProgressThread> driver(
      new ProgressThread(engine, mutex, std::move(alarm), is_supervised));
  FAUX_ASSIGN_OR_RETURN(driver->thread_,
                        StartQuietThread("fauxband", [self = driver.get()] { self->Run(); }));
  return driver;
}

ProgressThread::ProgressThread(Engine& engine, FutexLock& mutex, std::unique_ptr<Alarm> alarm,
                               bool is_supervised)
    : engine_(engine),
      mutex_(mutex),
      alarm_(std::move(alarm)),
      is_supervised_(is_supervised),
      empty_poll_weight_(engine.link().wire() != nullptr ? kPollsPerSystemCall : 1) {}

ProgressThread::~ProgressThread() {
  if (!thread_.joinable()) return;
  {
    const MutexLock lock(mutex());
    stopping_ = true;
  }
  alarm_->RingAndJoin(thread_);
}

absl::StatusOr<std::unique_ptr<Service>> ProgressThread::StartService(ServiceFunction function) {
  return StartServiceThread(std::move(function), {});
}

void ProgressThread::Transmit() {
  try {
    engine_.Transmit();
    if (engine_.link().traffic().TakeExpectedReply()) LingerForReply();
    if (engine_.link().has_local_frames()) DeliverOwnTraffic();
    if (NextTurn() >= wakes_by_) return;
  } catch (const std::bad_alloc&) {
    // The call has succeeded, and its work is still queued. The thread will try again.
  }
  WakeThread();
}

[[gnu::noinline]] void ProgressThread::DeliverOwnTraffic() {
  for (int round = 0; round < kRoundsPerCall && engine_.link().has_local_frames(); ++round) {
    engine_.DeliverLocal();
    engine_.Transmit();
  }
}

void ProgressThread::WakeThread() {
  wakes_by_ = Time::min();
  alarm_->Ring();
  // The thread may never hear of it.
  if (!alarm_->is_lost()) return;
  try {
    engine_.OnDescriptorLost();
  } catch (const std::bad_alloc&) {
    // The devices that have not failed yet do no more work either.
  }
}

bool ProgressThread::CheckDescriptorLost() {
  const Switch& link = engine_.link();
  if (alarm_->CheckLost() || (link.is_shared() && link.CheckLost())) engine_.OnDescriptorLost();
  return engine_.has_lost_descriptor();
}

void ProgressThread::BeforePoll() {
  const uint64_t polls = polls_.load(std::memory_order_relaxed);
  try {
    if (has_lease()) {
      polls_.store(polls + PollBatch(), std::memory_order_relaxed);
    } else {
      PollWithoutLease();
    }
  } catch (const std::bad_alloc&) {
    WakeThread();
    throw;
  }
  Transmit();
}

// Returns how many polls it counts as.
uint64_t ProgressThread::PollBatch() {
  const uint64_t bytes = engine_.link().traffic().bytes();
  if (!engine_.PollBatch()) return empty_poll_weight_;
  return kPollsPerFind + (engine_.link().traffic().bytes() - bytes) / kBytesPerPoll;
}

[[gnu::noinline]] void ProgressThread::PollWithoutLease() {
  // Polls that are not counted earn no lease.
  const uint64_t polls = polls_.load(std::memory_order_relaxed) + (is_supervised_ ? 0 : 1);
  polls_.store(polls, std::memory_order_relaxed);
  if (polls - polls_before_ >= kPollsForLease && engine_.link().peers() != nullptr) {
    polls_before_ = polls;
    lease_end_ = engine_.Now() + kLease;
    engine_.link().SetAttention(attention(), Peers::Queues::kAll);
  }
  engine_.Pump();
}

void ProgressThread::AfterArm() {
  polls_before_ = polls_.load(std::memory_order_relaxed);
  if (!has_lease()) return;
  lease_end_ = kNever;
  // During the lease the thread may have put off its wake-up, so make sure that it is woken.
  if (wakes_by_ != Time::min()) wakes_by_ = std::max(wakes_by_, engine_.Now() + 2 * kLongestRest);
  AskForDoorbells();
}

void ProgressThread::Run() {
  if (is_supervised_) GiveHint(Hint::kHardwareThread);
  const MutexLock lock(mutex());
  std::vector<int> watched;
  if (const Peers* peers = engine_.link().peers()) watched.push_back(peers->fd());
  if (const WireLink* wire = engine_.link().wire()) watched.push_back(wire->fd());
  for (Alarm::Cause cause = Alarm::Cause::kDescriptor; !stopping_;) {
    const bool had_memory = TakeTurn(!watched.empty() && cause == Alarm::Cause::kDescriptor);
    // Failed devices have no more work.
    if (engine_.has_lost_descriptor()) return;
    Time deadline = NextTurn();
    if (!had_memory) deadline = std::min(deadline, engine_.Now() + kRetryWithoutMemory);
    wakes_by_ = deadline;
    const bool may_rest = has_lease() && had_memory;
    mutex().unlock();
    cause = Sleep(watched, deadline, may_rest);
    mutex().lock();
  }
}

// Sleeps on while the program polls hard, since taking the lock would stall it for tens of
// microseconds.
Alarm::Cause ProgressThread::Sleep(std::span<const int> watched, Time deadline,
                                   bool may_rest) const {
  uint64_t polls = polls_.load(std::memory_order_relaxed);
  for (Time rest = kLease;;) {
    const Alarm::Cause cause = alarm_->Await(watched, deadline);
    if (cause != Alarm::Cause::kDeadline || !may_rest) return cause;
    const uint64_t before = std::exchange(polls, polls_.load(std::memory_order_relaxed));
    if (std::cmp_less(polls - before, rest / kLease * kPollsForRest)) return cause;
    rest = std::min(2 * rest, kLongestRest);
    deadline = MonotonicNow() + rest;
  }
}

// False if memory ran out.
bool ProgressThread::TakeTurn(bool peers_are_calling) try {
  if (alarm_->is_lost()) engine_.OnDescriptorLost();
  const uint64_t requests = engine_.link().traffic().requests();
  // Before anything else, since a program may be spinning on what has just arrived.
  engine_.Pump();
  if (peers_are_calling) engine_.ServePeers();
  if (engine_.link().traffic().requests() != requests || engine_.is_held_up()) {
    LingerForRequests();
  }
  ReviewLease();
  AskForDoorbells();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void ProgressThread::ReviewLease() {
  if (!has_lease() || engine_.Now() < lease_end_) return;
  const uint64_t polls = polls_.load(std::memory_order_relaxed);
  const bool keeps_polling = polls - std::exchange(polls_before_, polls) >= kPollsForLease;
  lease_end_ = keeps_polling ? engine_.Now() + kLease : kNever;
}

void ProgressThread::AskForDoorbells() {
  if (engine_.link().is_shared()) engine_.link().SetAttention(attention(), Peers::Queues::kAll);
  engine_.Pump();
}

// During a lease the program's polls serve the timers.
Time ProgressThread::NextTurn() {
  if (engine_.link().has_local_frames()) return Time();
  return has_lease() ? lease_end_ : engine_.NextDeadline();
}

// If the peer answered our last RDMA write with a write of its own, the post polls briefly for the
// next answer. That saves a thread wake-up in write ping-pongs.
[[gnu::noinline]] void ProgressThread::LingerForReply() {
  if (is_supervised_ || !reply_backoff_.TakeChance()) return;
  engine_.link().SetAttention(Attention::kNone, Peers::Queues::kBusy);
  Linger(engine_.link().traffic().writes(), reply_backoff_);
  // On every queue, since lingering may have changed which are the busy ones.
  AskForDoorbells();
}

// After serving a write or a read, the thread polls briefly for the next. A peer that streams them
// at a passive program then rings no doorbells.
void ProgressThread::LingerForRequests() {
  if (!engine_.link().is_shared() || has_lease() || engine_.link().traffic().last_was_reply())
    return;
  if (is_supervised_ || !request_backoff_.TakeChance()) return;
  for (;;) {
    engine_.link().SetAttention(Attention::kNone, Peers::Queues::kBusy);
    for (const Time end = engine_.Now() + kLease; engine_.Now() < end;) {
      if (!Linger(engine_.link().traffic().moves(), request_backoff_)) return;
    }
    engine_.ServePeers();
  }
}

// Works until `counter` changes, which it reports, or for kLinger polls, or until the lock is
// wanted.
bool ProgressThread::Linger(const uint64_t& counter, Backoff& backoff) {
  const uint64_t before = counter;
  for (uint64_t made = 0; made < kLinger;) {
    if (mutex_.is_wanted()) return false;
    made += PollBatch();
    if (counter != before) {
      backoff.Won();
      return true;
    }
  }
  backoff.Lost();
  return false;
}

}  // namespace fauxband::emu
