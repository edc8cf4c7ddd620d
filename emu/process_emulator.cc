#include "emu/process_emulator.h"

#include <pthread.h>

#include <atomic>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "emu/diagnostics.h"
#include "emu/drive/driver.h"
#include "emu/fabric.h"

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
// Keeps what a fork left behind reachable, so that leak checkers stay quiet.
std::vector<Inherited>* inherited ABSL_GUARDED_BY(mutex) = nullptr;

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
  if (own == nullptr) {
    FAUX_ASSIGN_OR_RETURN(const Settings settings, SettingsFromEnvironment());
    FAUX_ASSIGN_OR_RETURN(std::unique_ptr<Emulator> started, Emulator::Start(settings));
    own = started.release();
  }
  return own.load();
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
    if (inherited == nullptr) inherited = new std::vector<Inherited>;
    // The driver's thread did not survive, so there is nothing that its destructor could join.
    inherited->push_back({emulator, emulator->driver_.release()});
    emulator->fabric_->link().Disown();
    emulator->diagnostics_->Abandon();
    emulator->checker_ = nullptr;
    emulator->mutex_.unlock();
  }
  mutex.unlock();
}

// Leaving takes no lock: it touches only files, and the links go on working.
void ProcessEmulator::AtExit() {
  Emulator* emulator = own;
  if (emulator == nullptr) return;
  if (Peers* peers = emulator->fabric_->link().peers()) peers->membership().folder().Leave();
  // A signal handler may have called exit in the middle of a call, so this cannot wait for ever.
  if (!emulator->mutex().try_lock_for(std::chrono::milliseconds(100))) return;
  const MutexLock lock(emulator->mutex(), std::adopt_lock);
  emulator->faults().Summarize();
  emulator->diagnostics_->Finish();
}

}  // namespace fauxband::emu
