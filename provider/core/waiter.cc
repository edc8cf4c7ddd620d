#include "provider/core/waiter.h"

#include "provider/core/ia.h"

namespace fauxband::provider {

Waiter::Outcome Waiter::Wait(Ia& ia, Time deadline) {
  outcome_ = Outcome::kWaiting;
  const Time spin_end = ia.device().Now() + ia.info().spin_time;
  while (is_waiting()) {
    const Time now = ia.device().Now();
    if (now >= spin_end && now < deadline) {
      Sleep(ia, deadline);
      continue;
    }
    LetOthersRun(ia);
    if (is_waiting()) ia.dispatcher().Progress();
    if (is_waiting() && now >= deadline) outcome_ = Outcome::kTimedOut;
  }
  return outcome_;
}

void Waiter::Sleep(Ia& ia, Time deadline) {
  Use<Usable> watch = ia.dispatcher().WatchNow();
  if (!is_waiting()) return;
  watch_ = std::move(watch);
  const uint32_t epoch = notifier_->epoch();
  transport::Wakeup wakeup;
  {
    const Unlocked unlocked(ia.provider().lock());
    wakeup = notifier_->Wait(epoch, deadline);
  }
  watch_ = {};
  if (is_waiting()) ia.dispatcher().Progress();
  if (!is_waiting()) return;
  if (wakeup == transport::Wakeup::kTimedOut) outcome_ = Outcome::kTimedOut;
  if (wakeup == transport::Wakeup::kInterrupted) outcome_ = Outcome::kInterrupted;
  if (wakeup == transport::Wakeup::kStuck) outcome_ = Outcome::kStuck;
}

void Waiter::Wake(Outcome outcome) {
  outcome_ = outcome;
  if (std::exchange(watch_, {})) notifier_->NotifyAll();
}

void LetOthersRun(Ia& ia) {
  const std::function<void()> idle = ia.dispatcher().idle_function();
  const Unlocked unlocked(ia.provider().lock());
  idle();
}

}  // namespace fauxband::provider
