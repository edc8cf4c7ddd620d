#pragma once

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>

#include "absl/base/thread_annotations.h"

namespace fauxband {

// Null unless the program runs under ThreadSanitizer, which sees our calls of memcpy but not our
// atomics, and so must be told of the lock.
[[gnu::weak]] void SanitizerAcquire(void* lock) asm("__tsan_acquire");
[[gnu::weak]] void SanitizerRelease(void* lock) asm("__tsan_release");

// A mutex for the data path. Unlike std::mutex it is one instruction to take and one to release,
// and its holder can tell that it keeps another thread waiting.
class ABSL_LOCKABLE FutexLock {
 public:
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    State expected = kFree;
    if (!state_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire)) return false;
    if (SanitizerAcquire != nullptr) SanitizerAcquire(this);
    return true;
  }

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (!try_lock()) Await();
  }

  bool try_lock_for(std::chrono::nanoseconds patience) ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    ++waiters_;
    bool is_taken = try_lock();
    for (; !is_taken && std::chrono::steady_clock::now() < deadline; is_taken = try_lock()) {
      sched_yield();
    }
    --waiters_;
    return is_taken;
  }

  void unlock() ABSL_UNLOCK_FUNCTION() {
    if (SanitizerRelease != nullptr) SanitizerRelease(this);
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
    if (SanitizerAcquire != nullptr) SanitizerAcquire(this);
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
