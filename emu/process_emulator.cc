#include "emu/process_emulator.h"

#include <pthread.h>
#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "base/call_stack.h"
#include "base/guest_scope.h"
#include "base/libc_hooks.h"
#include "base/mutex.h"
#include "emu/checks/sanitized_dma.h"
#include "emu/diagnostics.h"
#include "emu/drive/driver.h"
#include "emu/fabric.h"
#include "emu/faults/ending.h"
#include "emu/last_thread.h"
#include "emu/own_sysfs.h"

namespace fauxband::emu {
namespace {

struct Inherited {
  Emulator* emulator;
  Driver* driver;
};

Mutex mutex ABSL_ACQUIRED_BEFORE(kEmulatorLock);
// Never destroyed, since other threads may use it while the process exits. Changed under `mutex`.
std::atomic<Emulator*> own = nullptr;
Emulator* substitute ABSL_GUARDED_BY(mutex) = nullptr;
// Keeps the emulators that the process no longer uses reachable, so that leak checkers stay quiet.
std::vector<Inherited>* inherited ABSL_GUARDED_BY(mutex) = nullptr;

// A signal handler may have called exit in the middle of a call, so nothing then waits for the lock
// for longer.
constexpr std::chrono::milliseconds kLockPatienceAtExit(100);

void Retire(Emulator* emulator, Driver* driver) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
  if (inherited == nullptr) inherited = new std::vector<Inherited>;
  inherited->push_back({emulator, driver});
}

// Whether one of our own libraries has made the call of libc that is being watched.
bool IsOwnCallOfLibc() {
  bool is_past_hook = false;
  for (const RawFrame& frame : Unwind()) {
    const std::string file = FileOfCode(frame.return_address);
    if (file.ends_with("libfauxband-check.so")) {
      is_past_hook = true;
    } else if (is_past_hook && IsOwnLibrary(file)) {
      return true;
    }
  }
  return false;
}

bool MayJoinProcesses(int fd) {
  struct stat status = {};
  return fd < 0 ||
         (fstat(fd, &status) == 0 && (S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode)));
}

// At load, before any library that uses this one. Their handlers then take their locks before ours
// take the emulator's, which is the order in which calls take them.
__attribute__((constructor)) void WatchForks() {
  pthread_atfork(ProcessEmulator::BeforeFork, ProcessEmulator::AfterForkInParent,
                 ProcessEmulator::AfterForkInChild);
}

__attribute__((destructor)) void WatchExit() { ProcessEmulator::AtExit(); }

}  // namespace

absl::StatusOr<Emulator*> ProcessEmulator::Get() {
  const MutexLock lock(mutex);
  if (substitute != nullptr) return substitute;
  // The objects that were made before have failed, but new ones can work.
  if (own != nullptr && HasLostDescriptor(*own)) Retire(own.exchange(nullptr), nullptr);
  if (own == nullptr) {
    FAUX_ASSIGN_OR_RETURN(const Settings settings, SettingsFromEnvironment());
    FAUX_ASSIGN_OR_RETURN(std::unique_ptr<Emulator> started, Emulator::Start(settings));
    own = started.release();
    JoinSysfs(own);
    if (&fauxband_hooks != nullptr) {
      fauxband_hooks.on_input = OnInput;
      if (SanitizedDma::IsNeeded()) fauxband_hooks.before_output = SanitizedDma::BeforeOutput;
    }
    ExitAfterLastThreadOfProgram();
  }
  return own.load();
}

// Programs often agree over TCP that a transfer is over, and then poll no completion.
void ProcessEmulator::OnInput(int fd) try {
  Emulator* const emulator = own;
  Checker* const checker = emulator != nullptr ? emulator->checker() : nullptr;
  const bool has_requests = checker != nullptr && checker->has_requests_in_flight();
  if (!has_requests && !SanitizedDma::IsNeeded()) return;
  const GuestScope guest;
  if (!MayJoinProcesses(fd) || IsOwnCallOfLibc()) return;
  SanitizedDma::AfterInput();
  if (!has_requests) return;
  const Emulator::Lock lock(*emulator);
  checker->OnNewsFromOutside();
} catch (const std::bad_alloc&) {
  // The program's call must not fail for us.
}

bool ProcessEmulator::HasLostDescriptor(Emulator& emulator) {
  const GuestScope guest;
  const Emulator::Lock lock(emulator);
  if (!emulator.driver_->CheckDescriptorLost()) return false;
  emulator.diagnostics_->Abandon();
  emulator.checker_ = nullptr;
  return true;
}

Emulator* ProcessEmulator::Substitute(Emulator* stand_in) {
  const MutexLock lock(mutex);
  return std::exchange(substitute, stand_in);
}

void ProcessEmulator::BeforeFork() {
  mutex.lock();
  if (Emulator* emulator = own) emulator->mutex_.lock();
}

void ProcessEmulator::AfterForkInParent() {
  if (Emulator* emulator = own) emulator->mutex_.unlock();
  mutex.unlock();
}

void ProcessEmulator::AfterForkInChild() {
  if (Emulator* emulator = own.exchange(nullptr)) {
    // The driver's thread did not survive, so there is nothing that its destructor could join.
    Retire(emulator, emulator->driver_.release());
    emulator->fabric_->link().Disown();
    emulator->diagnostics_->Abandon();
    emulator->checker_ = nullptr;
    emulator->mutex_.unlock();
  }
  mutex.unlock();
}

// A backlog holds ACKs and datagrams that the program takes for sent. Its reader gets a second.
void ProcessEmulator::AwaitBacklogs(Emulator& emulator) {
  for (const Time end = MonotonicNow() + std::chrono::seconds(1); MonotonicNow() < end;) {
    if (!emulator.mutex().try_lock_for(kLockPatienceAtExit)) return;
    {
      const MutexLock lock(emulator.mutex(), std::adopt_lock);
      emulator.fabric_->engine().ReleaseToWire();
      if (!emulator.fabric_->link().has_backlog()) return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void ProcessEmulator::AtExit() {
  Emulator* emulator = own;
  if (emulator == nullptr) return;
  NoteExit();
  const cooperation::CallScope call(emulator->is_supervised());
  if (Peers* peers = emulator->fabric_->link().peers()) {
    AwaitBacklogs(*emulator);
    // This takes no lock: it touches only files, and the links go on working.
    peers->membership().folder().Leave();
  }
  if (!emulator->mutex().try_lock_for(kLockPatienceAtExit)) return;
  const MutexLock lock(emulator->mutex(), std::adopt_lock);
  emulator->faults().Summarize();
  emulator->diagnostics_->Finish();
}

}  // namespace fauxband::emu
