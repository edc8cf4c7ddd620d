#include "emu/fabric/progress_thread.h"

#include <array>

namespace fauxband::emu {
namespace {

using std::chrono::milliseconds;

// A program that waits for events also polls, a few times after each one.
constexpr unsigned kPollsForLease = 32;
constexpr Time kLease = milliseconds(1);
// A call does this many rounds of its own traffic, a few megabytes, and leaves the rest.
constexpr int kRoundsPerCall = 16;
// About as long as an answer from a running peer can take. After that it may need our core.
constexpr unsigned kPollsBeforeYield = 64;
constexpr Time kRetryWhenStarved = milliseconds(50);

}  // namespace

absl::StatusOr<std::unique_ptr<ProgressThread>> ProgressThread::Start(Fabric& fabric,
                                                                      std::mutex& mutex) {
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

void ProgressThread::AfterCall() {
  fabric_.Transmit();
  for (int round = 0; round < kRoundsPerCall && fabric_.DeliverLocal(); ++round) fabric_.Transmit();
  if (NextTurn() < wakes_by_) {
    wakes_by_ = Time::min();
    alarm_.Raise();
  }
}

void ProgressThread::BeforePoll() {
  if (++polls_ >= kPollsForLease && lease_end_ == kNever && fabric_.peers() != nullptr) {
    lease_end_ = fabric_.Now() + kLease;
    fabric_.peers()->set_attention(Attention::kOneSided);
  }
  fabric_.Pump();
}

void ProgressThread::AfterArm() {
  polls_ = 0;
  if (std::exchange(lease_end_, kNever) != kNever) AskForDoorbells();
}

void ProgressThread::Idle(unsigned streak) {
  if (streak >= kPollsBeforeYield) std::this_thread::yield();
}

void ProgressThread::Run() {
  std::unique_lock lock(mutex_);
  const Peers* peers = fabric_.peers();
  std::array<pollfd, 2> watched = {{{.fd = alarm_.fd(), .events = POLLIN},
                                    {.fd = peers != nullptr ? peers->fd() : -1, .events = POLLIN}}};
  while (!stopping_) {
    TakeTurn(watched[1].revents != 0 || (peers != nullptr && peers->is_starved()));
    Time deadline = NextTurn();
    if (peers != nullptr && peers->is_starved()) {
      deadline = std::min(deadline, fabric_.Now() + kRetryWhenStarved);
    }
    wakes_by_ = deadline;
    lock.unlock();
    PollUntil(watched, deadline);
    if (watched[0].revents != 0) alarm_.Clear();
    lock.lock();
  }
}

void ProgressThread::TakeTurn(bool peers_are_calling) {
  // Before anything else, since a program may be spinning on what has just arrived.
  fabric_.Pump();
  if (peers_are_calling) fabric_.ServePeers();
  ReviewLease();
  AskForDoorbells();
}

void ProgressThread::ReviewLease() {
  if (lease_end_ == kNever || fabric_.Now() < lease_end_) return;
  lease_end_ = std::exchange(polls_, 0) > 0 ? fabric_.Now() + kLease : kNever;
}

void ProgressThread::AskForDoorbells() {
  if (Peers* peers = fabric_.peers()) {
    peers->set_attention(lease_end_ == kNever ? Attention::kAll : Attention::kOneSided);
  }
  fabric_.Pump();
}

// During a lease the program's polls serve the timers.
Time ProgressThread::NextTurn() const {
  if (fabric_.has_local_frames()) return Time();
  return lease_end_ != kNever ? lease_end_ : fabric_.next_deadline();
}

}  // namespace fauxband::emu
