#pragma once

#include <memory>

#include "base/use.h"
#include "provider/core/dat.h"
#include "provider/core/provider.h"
#include "provider/transport/waiting.h"

namespace fauxband::provider {

class Ia;

// A consumer's thread in dat_evd_wait or dat_cno_wait. It lives on that thread's stack, so it
// outlives an EVD or CNO that is destroyed during the wait, and can report that.
class Waiter {
 public:
  enum class Outcome {
    kWaiting,
    kReady,
    kUnwaitable,
    kTimedOut,
    kInterrupted,
    kStuck,
    // The EVD or CNO was destroyed, and the IA may have been too.
    kAborted,
  };

  explicit Waiter(std::shared_ptr<transport::Notifier> notifier) : notifier_(std::move(notifier)) {}

  // Polls for a while and then sleeps, releasing the provider's lock in between.
  Outcome Wait(Ia& ia, Time deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  bool is_waiting() const { return outcome_ == Outcome::kWaiting; }
  // A later call overrides an earlier one.
  void Wake(Outcome outcome);

 private:
  // Polls up to `most` times, and stops early if it is woken or the idler let time pass. Returns
  // the number of polls.
  int Spin(Ia& ia, int most) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  [[gnu::noinline]] void Sleep(Ia& ia, Time deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const std::shared_ptr<transport::Notifier> notifier_;
  Outcome outcome_ = Outcome::kWaiting;
  // Held while asleep.
  Use<Usable> watch_;
};

}  // namespace fauxband::provider
