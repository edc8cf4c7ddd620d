#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>

namespace fauxband {

// A mutex for the data path. Unlike std::mutex it is one instruction to take and one to release,
// and its holder can tell that it keeps another thread waiting.
class FutexLock {
 public:
  bool try_lock() {
    State expected = kFree;
    return state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire);
  }

  void lock() {
    if (!try_lock()) Await();
  }

  bool try_lock_for(std::chrono::nanoseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    ++waiters_;
    bool is_taken = try_lock();
    for (; !is_taken && std::chrono::steady_clock::now() < deadline; is_taken = try_lock()) {
      sched_yield();
    }
    --waiters_;
    return is_taken;
  }

  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kSleptOn) Futex(FUTEX_WAKE_PRIVATE, 1);
  }

  bool is_wanted() const { return waiters_.load(std::memory_order_relaxed) != 0; }

 private:
  enum State : uint32_t { kFree, kHeld, kSleptOn };

  [[gnu::noinline]] void Await() {
    waiters_.fetch_add(1, std::memory_order_relaxed);
    while (state_.exchange(kSleptOn, std::memory_order_acquire) != kFree) {
      Futex(FUTEX_WAIT_PRIVATE, kSleptOn);
    }
    waiters_.fetch_sub(1, std::memory_order_relaxed);
  }

  [[gnu::noinline]] void Futex(int operation, uint32_t value) {
    const int saved_errno = errno;
    syscall(SYS_futex, &state_, operation, value, nullptr);
    errno = saved_errno;
  }

  std::atomic<State> state_ = kFree;
  std::atomic<uint32_t> waiters_ = 0;
};

}  // namespace fauxband
