#include "emu/dma/memory_guard.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/futex_lock.h"
#include "base/guest_scope.h"
#include "base/mutex.h"

// From libfauxband-watch.so, if that is preloaded. It starts at 1.
extern "C" [[gnu::weak]] std::atomic<unsigned> fauxband_signal_changes;

namespace fauxband::emu {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

constexpr std::array kSignals = {SIGSEGV, SIGBUS};

// If the program replaces our handler, we put another on top of its own. The program's may pass a
// fault on to the one that it replaced, so each of ours has its own entry point and its own
// successor. Otherwise the fault would go round in a circle.
constexpr size_t kLayers = 16;

struct Layers {
  std::array<struct sigaction, kLayers> replaced;
  size_t used;
};

constinit std::atomic<unsigned> own_reviews = 1;
constinit std::atomic<bool> is_installed = false;
// It is taken only under a lock that a fork waits for.
constinit FutexLock layers_lock;
std::array<Layers, kSignals.size()> layers_by_signal;

// Not through libc, where libfauxband-watch.so would take it for a change by the program.
void SetMask(int how, const sigset_t* signals, sigset_t* previous) {
  syscall(SYS_rt_sigprocmask, how, signals, previous, _NSIG / 8);
}

bool HasHandler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void HandleFault(size_t layer, int signal, siginfo_t* info, void* context) {
  const bool is_fault = info->si_code > 0;  // Not sent by kill(2).
  if (sigjmp_buf* const recovery = internal::thread_guard.recovery;
      recovery != nullptr && is_fault) {
    internal::thread_guard.recovery = nullptr;
    // Saving the mask would cost every copy a system call, so it is put back here.
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    siglongjmp(*recovery, 1);
  }
  const struct sigaction& replaced =
      layers_by_signal[signal == kSignals[0] ? 0 : 1].replaced[layer];
  if (replaced.sa_handler == SIG_IGN && !is_fault) return;
  if (!HasHandler(replaced) || (replaced.sa_flags & SA_RESETHAND) != 0) {
    // A fault happens again on return, and then meets the old disposition.
    sigaction(signal, &replaced, nullptr);
    if (!is_fault) (void)raise(signal);
  } else if ((replaced.sa_flags & SA_SIGINFO) != 0) {
    replaced.sa_sigaction(signal, info, context);
  } else {
    replaced.sa_handler(signal);
  }
}

constexpr auto kHandlers = []<size_t... kLayer>(std::index_sequence<kLayer...>) {
  return std::array<Handler, kLayers>{[](int signal, siginfo_t* info, void* context) {
    HandleFault(kLayer, signal, info, context);
  }...};
}(std::make_index_sequence<kLayers>());

void PutHandlerOnTop(int signal, Layers& layers) {
  struct sigaction current = {};
  sigaction(signal, nullptr, &current);
  if (std::ranges::count(kHandlers, current.sa_sigaction) > 0) return;
  // A program that sets one handler again and again takes only one layer.
  size_t layer = 0;
  while (layer < layers.used && (layers.replaced[layer].sa_handler != current.sa_handler ||
                                 layers.replaced[layer].sa_flags != current.sa_flags))
    ++layer;
  if (layer == kLayers) return;
  if (layer == layers.used) layers.replaced[layers.used++] = current;
  // The kernel goes on running the program's handler with the mask and the stack that it asked for.
  struct sigaction ours = current;
  ours.sa_sigaction = kHandlers[layer];
  ours.sa_flags =
      SA_SIGINFO | (HasHandler(current) ? current.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART)
                                        : SA_ONSTACK);
  sigaction(signal, &ours, nullptr);
}

void PutHandlersOnTop() {
  const GuestScope guest;
  const MutexLock lock(layers_lock);
  for (size_t index = 0; index < kSignals.size(); ++index)
    PutHandlerOnTop(kSignals[index], layers_by_signal[index]);
}

}  // namespace

void InstallMemoryGuard() {
  is_installed = true;
  PutHandlersOnTop();
  ++*internal::guard_reviews;
}

void ReviewMemoryGuard() {
  if (internal::guard_reviews == &own_reviews) ++own_reviews;
}

namespace internal {

// GCC goes by the model that is named here.
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadGuard thread_guard = {};
std::atomic<unsigned>* const guard_reviews =
    &fauxband_signal_changes != nullptr ? &fauxband_signal_changes : &own_reviews;

// A fault with its signal blocked kills the process. A thread that blocks them pays two system
// calls for each access, since its mask is the program's to choose.
PreparedThread::PreparedThread() {
  const unsigned reviews = *guard_reviews;
  if (is_installed) {
    if (std::exchange(thread_guard.reviewed_at, reviews) != reviews) PutHandlersOnTop();
    sigset_t faults;
    sigemptyset(&faults);
    for (const int signal : kSignals) sigaddset(&faults, signal);
    SetMask(SIG_UNBLOCK, &faults, &mask_);
    must_block_ = std::ranges::any_of(
        kSignals, [this](int signal) { return sigismember(&mask_, signal) == 1; });
  }
  if (!must_block_) thread_guard.ready_at = reviews;
}

PreparedThread::~PreparedThread() {
  if (must_block_) SetMask(SIG_SETMASK, &mask_, nullptr);
}

}  // namespace internal
}  // namespace fauxband::emu
