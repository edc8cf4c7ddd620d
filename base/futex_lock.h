#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

namespace fauxband {

// A mutex for the data path. Unlike std::mutex it is one instruction to take and one to release,
// and its holder can tell that it keeps another thread waiting.
class FutexLock {
 public:
  bool try_lock() { return (state_.fetch_or(kHeld, std::memory_order_acquire) & kHeld) == 0; }

  void lock() {
    if (!try_lock()) Await();
  }

  void unlock() {
    if (state_.fetch_sub(kHeld, std::memory_order_release) != kHeld) Futex(FUTEX_WAKE_PRIVATE, 1);
  }

  bool is_wanted() const { return state_.load(std::memory_order_relaxed) >= kWaiter; }

 private:
  static constexpr uint32_t kHeld = 1;
  static constexpr uint32_t kWaiter = 2;

  [[gnu::noinline]] void Await() {
    state_.fetch_add(kWaiter, std::memory_order_relaxed);
    while (!try_lock()) {
      const uint32_t seen = state_.load(std::memory_order_relaxed);
      if ((seen & kHeld) != 0) Futex(FUTEX_WAIT_PRIVATE, seen);
    }
    state_.fetch_sub(kWaiter, std::memory_order_relaxed);
  }

  [[gnu::noinline]] void Futex(int operation, uint32_t value) {
    const int saved_errno = errno;
    syscall(SYS_futex, &state_, operation, value, nullptr);
    errno = saved_errno;
  }

  // kHeld, and kWaiter for each thread that waits.
  std::atomic<uint32_t> state_ = 0;
};

}  // namespace fauxband
