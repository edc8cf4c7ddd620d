// Turns a fault in the adapter's own accesses to the program's memory into a failure, with a
// handler for SIGSEGV and SIGBUS. Other faults go to the program's handler. Thread-safe.

#pragma once

#include <atomic>
#include <csetjmp>
#include <csignal>

namespace fauxband::emu {

// Without this, Guarded works, but crashes on unmapped memory.
void InstallMemoryGuard();

// Has each thread make sure, before its next access, that the handler is still in place and that
// the signals are not blocked. libfauxband-watch.so does the same whenever the program changes
// those.
void ReviewMemoryGuard();

namespace internal {

struct ThreadGuard {
  // Set while the thread touches registered memory.
  sigjmp_buf* volatile recovery;
  // The counts of reviews as of which it has seen to the handlers, and needs no preparation.
  unsigned reviewed_at;
  unsigned ready_at;
};

// The TLS model keeps the handler from allocating.
[[gnu::tls_model("initial-exec"),
  gnu::visibility("hidden")]] extern constinit thread_local ThreadGuard thread_guard;
[[gnu::visibility("hidden")]] extern std::atomic<unsigned>* const guard_reviews;

// Prepares the thread for accesses, and unblocks the two signals for its lifetime.
class PreparedThread {
 public:
  PreparedThread();
  PreparedThread(const PreparedThread&) = delete;
  PreparedThread& operator=(const PreparedThread&) = delete;
  ~PreparedThread();

 private:
  bool must_block_ = false;
  sigset_t mask_;
};

template <typename Access>
bool CatchFault(Access access) {
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) return false;
  thread_guard.recovery = &here;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  access();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread_guard.recovery = nullptr;
  return true;
}

template <typename Access>
[[gnu::noinline]] bool PrepareAndCatchFault(Access access) {
  const PreparedThread prepared;
  return CatchFault(access);
}

}  // namespace internal

// False if `access` met memory that is unmapped or protected.
template <typename Access>
bool Guarded(Access access) {
  const bool is_ready =
      internal::thread_guard.ready_at == internal::guard_reviews->load(std::memory_order_relaxed);
  return is_ready ? internal::CatchFault(access) : internal::PrepareAndCatchFault(access);
}

}  // namespace fauxband::emu
