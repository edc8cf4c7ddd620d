#include "emu/dma/guarded_dma.h"

#include <pthread.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <mutex>

namespace fauxband::emu {
namespace {

// Set while this thread touches registered memory. The TLS model keeps the handler from allocating.
[[gnu::tls_model("initial-exec")]] thread_local sigjmp_buf* volatile recovery = nullptr;

struct sigaction previous_segv;
struct sigaction previous_bus;

void OnFault(int signal, siginfo_t* info, void* context) {
  const bool is_fault = info->si_code > 0;  // Not sent by kill(2).
  if (recovery != nullptr && is_fault) {
    // Saving the mask would cost every copy a system call, so it is put back here.
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    siglongjmp(*recovery, 1);
  }
  const struct sigaction& previous = signal == SIGSEGV ? previous_segv : previous_bus;
  const bool has_handler = previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN;
  if (!has_handler || (previous.sa_flags & SA_RESETHAND) != 0) {
    // A fault happens again on return, and then meets the old disposition.
    sigaction(signal, &previous, nullptr);
    if (!is_fault) (void)raise(signal);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

template <typename Access>
bool Guarded(Access access) {
  sigjmp_buf here;
  if (sigsetjmp(here, 0) != 0) {
    recovery = nullptr;
    return false;
  }
  recovery = &here;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  access();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  recovery = nullptr;
  return true;
}

// ThreadSanitizer holds a lock during an atomic access, which jumping out of a fault would never
// release. So under it, an access that it does not see takes the fault first.
[[gnu::no_sanitize_thread]] void FaultBeforeAtomic([[maybe_unused]] std::byte* address) {
#ifdef __SANITIZE_THREAD__
  __atomic_fetch_add(reinterpret_cast<volatile uint8_t*>(address), 0, __ATOMIC_RELAXED);
#endif
}

template <typename Tail>
void CopyTailLast(std::span<const std::byte> from, std::byte* to) {
  const size_t body = from.size() - sizeof(Tail);
  Tail tail;
  std::memcpy(&tail, &from[body], sizeof tail);
  std::memcpy(to, from.data(), body);
  FaultBeforeAtomic(to + body);
  std::atomic_ref(*reinterpret_cast<Tail*>(to + body)).store(tail, std::memory_order_release);
}

std::atomic_ref<uint64_t> Word(std::byte* address) {
  FaultBeforeAtomic(address);
  return std::atomic_ref(*reinterpret_cast<uint64_t*>(address));
}

}  // namespace

void InstallMemoryGuard() {
  static std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action = {};
    action.sa_sigaction = OnFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_segv);
    sigaction(SIGBUS, &action, &previous_bus);
  });
}

bool GuardedDma::Read(const DmaTag& /*tag*/, const std::byte* from, std::span<std::byte> to) {
  return to.empty() || Guarded([&] { std::memcpy(to.data(), from, to.size()); });
}

bool GuardedDma::Write(const DmaTag& /*tag*/, std::span<const std::byte> from, std::byte* to) {
  return from.empty() || Guarded([&] {
           const auto end = reinterpret_cast<uintptr_t>(to + from.size());
           if (from.size() >= sizeof(uint64_t) && end % sizeof(uint64_t) == 0) {
             CopyTailLast<uint64_t>(from, to);
           } else {
             CopyTailLast<uint8_t>(from, to);
           }
         });
}

bool GuardedDma::FetchAdd(const DmaTag& /*tag*/, std::byte* word, uint64_t addend,
                          uint64_t& old_value) {
  return Guarded([&] { old_value = Word(word).fetch_add(addend); });
}

bool GuardedDma::CompareSwap(const DmaTag& /*tag*/, std::byte* word, uint64_t compare,
                             uint64_t swap, uint64_t& old_value) {
  old_value = compare;
  return Guarded([&] { Word(word).compare_exchange_strong(old_value, swap); });
}

}  // namespace fauxband::emu
