#include "provider/core/waiter.h"

#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

// Reading the clock costs as much as a poll, so reading it after each one would add latency.
constexpr int kPollsPerClockReading = 16;
// If the polls take this long, the thread shares its core, and sleeping gets the event sooner.
constexpr Time kLongestSpin = std::chrono::milliseconds(2);

}  // namespace

Waiter::Outcome Waiter::Wait(Ia& ia, Time deadline) {
  outcome_ = Outcome::kWaiting;
  const Time spin_end = ia.device().Now() + kLongestSpin;
  int polls_left = ia.info().polls_before_sleep;
  while (is_waiting()) {
    const Time now = ia.device().Now();
    if (now >= deadline) {
      Spin(ia, 1);
      if (is_waiting()) outcome_ = Outcome::kTimedOut;
    } else if (polls_left > 0 && now < spin_end) {
      polls_left -= Spin(ia, kPollsPerClockReading);
    } else {
      Sleep(ia, deadline);
    }
  }
  return outcome_;
}

int Waiter::Spin(Ia& ia, int most) {
  const transport::Idler idler = ia.info().idler;
  int polls = 0;
  for (bool time_passed = false; polls < most && !time_passed && is_waiting(); ++polls) {
    {
      const Unlocked unlocked(ia.provider().lock());
      time_passed = idler.function(idler.argument);
    }
    if (is_waiting()) ia.dispatcher().Progress();
  }
  return polls;
}

void Waiter::Sleep(Ia& ia, Time deadline) {
  Use<Usable> watch = ia.dispatcher().WatchNow();
  if (!is_waiting()) return;
  watch_ = std::move(watch);
  const uint32_t epoch = notifier_->epoch();
  Wakeup wakeup;
  {
    const Unlocked unlocked(ia.provider().lock());
    wakeup = notifier_->Wait(epoch, deadline);
  }
  watch_ = {};
  if (is_waiting()) ia.dispatcher().Progress();
  if (!is_waiting()) return;
  if (wakeup == Wakeup::kTimedOut) outcome_ = Outcome::kTimedOut;
  if (wakeup == Wakeup::kInterrupted) outcome_ = Outcome::kInterrupted;
  if (wakeup == Wakeup::kStuck) outcome_ = Outcome::kStuck;
}

void Waiter::Wake(Outcome outcome) {
  outcome_ = outcome;
  if (std::exchange(watch_, {})) notifier_->NotifyAll();
}

}  // namespace fauxband::provider
