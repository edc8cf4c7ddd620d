#include "emu/wait.h"

#include <thread>

namespace fauxband::emu {
namespace {

// A short wait ends without sleeping, and a long one leaves the core to whoever can end it.
constexpr int kChecksBeforeSleep = 100;
constexpr Time kSleep = std::chrono::microseconds(100);

Wakeup CheckRepeatedly(const std::function<bool()>& done, Time timeout) {
  const Time start = MonotonicNow();
  for (int64_t checks = 0;; ++checks) {
    // Read first, so that a thread which was held up looks once more.
    const bool is_late = MonotonicNow() - start >= timeout;
    if (done()) return Wakeup::kNotified;
    if (is_late) return Wakeup::kTimedOut;
    if (checks >= kChecksBeforeSleep) std::this_thread::sleep_for(kSleep);
  }
}

}  // namespace

absl::Status WaitUntil(Emulator& emulator, const std::function<bool()>& done,
                       std::optional<Time> timeout) {
  const Time now = emulator.Now();
  const Time deadline = timeout.value_or(kNever) >= kNever - now ? kNever : now + *timeout;
  const auto sleep = [&] { return CheckRepeatedly(done, timeout.value_or(kDefaultPatience)); };
  switch (emulator.Wait(done, deadline, sleep)) {
    case Wakeup::kNotified:
      return absl::OkStatus();
    case Wakeup::kTimedOut:
      return absl::DeadlineExceededError("the condition did not hold in time");
    default:
      return absl::FailedPreconditionError("nothing is left that could make the condition hold");
  }
}

}  // namespace fauxband::emu
