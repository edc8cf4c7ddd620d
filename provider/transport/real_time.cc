#include "provider/transport/real_time.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

namespace fauxband::transport {
namespace {

// A futex, because a condition variable hides the signals that must interrupt a DAT wait.
class FutexNotifier final : public Notifier {
 public:
  uint32_t epoch() const override { return epoch_; }

  Wakeup Wait(uint32_t epoch, Time deadline) override {
    // kNever is passed as a time too: without one, SA_RESTART would resume the wait.
    const timespec until = ToTimespec(deadline);
    if (syscall(SYS_futex, &epoch_, FUTEX_WAIT_BITSET_PRIVATE, epoch, &until, nullptr,
                FUTEX_BITSET_MATCH_ANY) == 0) {
      return Wakeup::kNotified;
    }
    if (errno == EINTR) return Wakeup::kInterrupted;
    return errno == ETIMEDOUT ? Wakeup::kTimedOut : Wakeup::kNotified;
  }

  void NotifyAll() override {
    ++epoch_;
    syscall(SYS_futex, &epoch_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

 private:
  std::atomic<uint32_t> epoch_ = 0;
};

}  // namespace

std::shared_ptr<Notifier> CreateRealTimeNotifier() { return std::make_shared<FutexNotifier>(); }

}  // namespace fauxband::transport
