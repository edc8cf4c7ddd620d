#include "emu/fabric/progress_thread.h"

#include <array>
#include <mutex>
#include <utility>

namespace fauxband::emu {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

// A program that waits for events also polls, a few times after each one.
constexpr unsigned kPollsForLease = 32;
constexpr Time kLease = milliseconds(1);
// This many polls in one lease serve the timers and every link, and leave the thread nothing to do.
constexpr unsigned kPollsForRest = 1024;
constexpr Time kLongestRest = 4 * kLease;
// A poll that finds frames counts as the empty ones that it could have made meanwhile.
constexpr unsigned kPollsPerFind = 16;
constexpr unsigned kBytesPerPoll = 256;
// A call does this many rounds of its own traffic, a few megabytes, and leaves the rest.
constexpr int kRoundsPerCall = 16;
// Longer than an answer from a running peer takes. After that it may need our core.
constexpr unsigned kPollsBeforeYield = 512;
constexpr unsigned kPollsBeforeYieldWhenCrowded = 64;
// A yield that takes longer has let another thread run.
constexpr Time kFruitlessYield = microseconds(2);
// Long enough for the peer's thread to be woken, which is how an exchange gets going. It is in
// polls so that it grows on a slow or emulated machine, as a wake-up does.
constexpr uint64_t kLinger = 4096;
constexpr Time kRetryWhenStarved = milliseconds(50);

}  // namespace

absl::StatusOr<std::unique_ptr<ProgressThread>> ProgressThread::Start(Fabric& fabric,
                                                                      FutexLock& mutex) {
  FAUX_ASSIGN_OR_RETURN(EventFlag alarm, EventFlag::Create());
  std::unique_ptr<ProgressThread> driver(new ProgressThread(fabric, mutex, std::move(alarm)));
  FAUX_ASSIGN_OR_RETURN(driver->thread_,
                        StartQuietThread("fauxband", [self = driver.get()] { self->Run(); }));
  return driver;
}

ProgressThread::~ProgressThread() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  alarm_.Raise();
  thread_.join();
}

[[gnu::flatten]] void ProgressThread::AfterCall() {
  fabric_.Transmit();
  if (fabric_.traffic().TakeExpectedReply()) LingerForReply();
  if (fabric_.has_local_frames()) DeliverOwnTraffic();
  if (NextTurn() < wakes_by_) HandOver();
}

[[gnu::noinline]] void ProgressThread::DeliverOwnTraffic() {
  for (int round = 0; round < kRoundsPerCall && fabric_.has_local_frames(); ++round) {
    fabric_.DeliverLocal();
    fabric_.Transmit();
  }
}

[[gnu::noinline]] void ProgressThread::HandOver() {
  wakes_by_ = Time::min();
  alarm_.Raise();
}

[[gnu::flatten]] void ProgressThread::BeforePoll() {
  const uint64_t polls = polls_.load(std::memory_order_relaxed);
  if (has_lease()) return polls_.store(polls + PollBatch(), std::memory_order_relaxed);
  polls_.store(polls + 1, std::memory_order_relaxed);
  PollWithoutLease();
}

// Returns how many polls it counts as.
uint64_t ProgressThread::PollBatch() {
  const uint64_t bytes = fabric_.traffic().bytes();
  if (!fabric_.PollBatch()) return 1;
  return kPollsPerFind + (fabric_.traffic().bytes() - bytes) / kBytesPerPoll;
}

[[gnu::noinline]] void ProgressThread::PollWithoutLease() {
  const uint64_t polls = polls_.load(std::memory_order_relaxed);
  if (polls - polls_before_ >= kPollsForLease && fabric_.peers() != nullptr) {
    polls_before_ = polls;
    lease_end_ = fabric_.Now() + kLease;
    fabric_.peers()->SetAttention(attention(), Peers::Links::kAll);
  }
  fabric_.Pump();
}

void ProgressThread::AfterArm() {
  polls_before_ = polls_.load(std::memory_order_relaxed);
  if (!has_lease()) return;
  lease_end_ = kNever;
  // The thread may have rested past it.
  if (wakes_by_ != Time::min()) wakes_by_ = std::max(wakes_by_, fabric_.Now() + 2 * kLongestRest);
  AskForDoorbells();
}

bool ProgressThread::Idle(unsigned streak) {
  const bool crowded = crowded_.load(std::memory_order_relaxed);
  if (crowded ? streak < kPollsBeforeYieldWhenCrowded : (streak + 1) % kPollsBeforeYield != 0) {
    return false;
  }
  const Time before = MonotonicNow();
  std::this_thread::yield();
  crowded_.store(MonotonicNow() - before > kFruitlessYield, std::memory_order_relaxed);
  return true;
}

void ProgressThread::Run() {
  std::unique_lock lock(mutex_);
  const Peers* peers = fabric_.peers();
  std::array<pollfd, 2> watched = {{{.fd = alarm_.fd(), .events = POLLIN},
                                    {.fd = peers != nullptr ? peers->fd() : -1, .events = POLLIN}}};
  while (!stopping_) {
    TakeTurn(watched[1].revents != 0 || (peers != nullptr && peers->is_starved()));
    Time deadline = NextTurn();
    const bool starved = peers != nullptr && peers->is_starved();
    if (starved) deadline = std::min(deadline, fabric_.Now() + kRetryWhenStarved);
    wakes_by_ = deadline;
    const bool may_rest = has_lease() && !starved;
    lock.unlock();
    Sleep(watched, deadline, may_rest);
    if (watched[0].revents != 0) alarm_.Clear();
    lock.lock();
  }
}

// Taking the lock from a busy poller would stall it for tens of microseconds.
void ProgressThread::Sleep(std::span<pollfd> watched, Time deadline, bool may_rest) const {
  uint64_t polls = polls_.load(std::memory_order_relaxed);
  for (Time rest = kLease; PollUntil(watched, deadline) == 0 && may_rest;) {
    const uint64_t before = std::exchange(polls, polls_.load(std::memory_order_relaxed));
    if (std::cmp_less(polls - before, rest / kLease * kPollsForRest)) return;
    rest = std::min(2 * rest, kLongestRest);
    deadline = MonotonicNow() + rest;
  }
}

void ProgressThread::TakeTurn(bool peers_are_calling) {
  const uint64_t requests = fabric_.traffic().requests();
  // Before anything else, since a program may be spinning on what has just arrived.
  fabric_.Pump();
  if (peers_are_calling) fabric_.ServePeers();
  if (fabric_.traffic().requests() != requests || fabric_.node().has_scheduled_qps()) {
    LingerForRequests();
  }
  ReviewLease();
  AskForDoorbells();
}

void ProgressThread::ReviewLease() {
  if (!has_lease() || fabric_.Now() < lease_end_) return;
  const uint64_t polls = polls_.load(std::memory_order_relaxed);
  const bool keeps_polling = polls - std::exchange(polls_before_, polls) >= kPollsForLease;
  lease_end_ = keeps_polling ? fabric_.Now() + kLease : kNever;
}

void ProgressThread::AskForDoorbells() {
  if (Peers* peers = fabric_.peers()) peers->SetAttention(attention(), Peers::Links::kAll);
  fabric_.Pump();
}

// During a lease the program's polls serve the timers.
Time ProgressThread::NextTurn() {
  if (fabric_.has_local_frames()) return Time();
  return has_lease() ? lease_end_ : fabric_.NextDeadline();
}

// The program has posted a write, and last time it then waited for one. If it is about to spin on
// its memory, the fastest way to fill that is before this call returns.
[[gnu::noinline]] void ProgressThread::LingerForReply() {
  if (!reply_backoff_.TakeChance()) return;
  Peers& peers = *fabric_.peers();
  peers.SetAttention(Attention::kNone, Peers::Links::kBusy);
  Linger(fabric_.traffic().writes(), reply_backoff_);
  // On every link, since lingering may have changed which are the busy ones.
  AskForDoorbells();
}

// A peer that streams writes or reads at a passive program then needs no doorbells.
void ProgressThread::LingerForRequests() {
  Peers* peers = fabric_.peers();
  if (peers == nullptr || has_lease() || fabric_.traffic().last_was_reply()) return;
  if (!request_backoff_.TakeChance()) return;
  for (;;) {
    peers->SetAttention(Attention::kNone, Peers::Links::kBusy);
    for (const Time end = fabric_.Now() + kLease; fabric_.Now() < end;) {
      if (!Linger(fabric_.traffic().moves(), request_backoff_)) return;
    }
    fabric_.ServePeers();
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
