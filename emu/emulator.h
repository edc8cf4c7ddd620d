// The way into the emulator.
//
// Threads: one lock guards all of an emulator: its adapters, its connection manager and the objects
// made from them. Whatever may queue a frame or start a timer must be done within Run: posting,
// modifying or destroying a QP, any call on a connection, and changing fault rules. For the rest a
// Lock will do. Neither nests. Annotations call the lock kEmulatorLock.

#pragma once

#include <atomic>
#include <memory>
#include <new>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/futex_lock.h"
#include "base/mutex.h"
#include "base/status.h"
#include "base/time.h"
#include "base/waiting.h"
#include "emu/cm/manager.h"
#include "emu/dma/guarded_dma.h"
#include "emu/drive/clocks.h"
#include "emu/drive/cooperation.h"
#include "emu/drive/driver.h"
#include "emu/faults/packet_filter.h"
#include "emu/hca/completion_queue.h"
#include "emu/hca/node.h"
#include "emu/settings.h"

namespace fauxband::emu {

class Checker;
class Diagnostics;
class Fabric;
class Faults;
class SanitizedDma;

class Emulator {
 public:
  // Holds the lock, and does nothing else: work that is queued under it is not transmitted.
  class ABSL_SCOPED_LOCKABLE Lock {
   public:
    explicit Lock(Emulator& emulator) ABSL_EXCLUSIVE_LOCK_FUNCTION(kEmulatorLock)
        : call_(emulator.is_supervised()), lock_(emulator.mutex_) {}
    ~Lock() ABSL_UNLOCK_FUNCTION() = default;

   private:
    cooperation::CallScope call_;
    MutexLock<FutexLock> lock_;
  };

  // The one that the DAT provider and the drop-in libraries use: that of the Simulation if there
  // is one, or else the process's own, which the first call starts from the FAUXBAND_* variables
  // and which is never destroyed. A forked child starts a new one; the objects that it inherited
  // can be destroyed, but do no more work.
  static absl::StatusOr<Emulator*> Current();

  // One apart from the process's own. On a shared fabric it is a member of its own.
  static absl::StatusOr<std::unique_ptr<Emulator>> Start(const Settings& settings);

  Emulator(const Emulator&) = delete;
  Emulator& operator=(const Emulator&) = delete;
  // All objects made from it must be gone.
  ~Emulator();

  // Calls `body` under the lock, transmits the work that it has queued, and returns its result.
  template <typename Body>
  std::invoke_result_t<Body> Run(Body body) ABSL_LOCKS_EXCLUDED(kEmulatorLock) {
    if (is_supervised()) [[unlikely]]
      cooperation::NoteWork();
    const Lock lock(*this);
    if constexpr (std::is_void_v<std::invoke_result_t<Body>>) {
      CallBody(body);
      Transmit();
    } else {
      std::invoke_result_t<Body> result = CallBody(body);
      Transmit();
      return result;
    }
  }

  // These take no lock. An adapter's name, profile and attributes never change.
  const Topology& topology() const;
  // The one that the program is on, and its adapters.
  HostIndex host() const;
  AdapterRange adapters();
  absl::StatusOr<Adapter*> FindAdapter(absl::string_view name);
  Node& node();
  ConnectionManager& connections();
  Faults& faults();
  // Null if no check is on.
  Checker* checker() const { return checker_; }
  // Adds to those that are on. The program must hold no object of the emulator.
  void EnableChecks(Checks checks) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  // Whether the process is part of a deterministic run, and this is no simulation within that.
  bool is_supervised() const { return supervised_clock_ != nullptr; }
  const Clock& clock() const { return *clock_; }
  Time Now() const { return clock_->Now(); }

  absl::StatusOr<int> Poll(CompletionQueue& cq, std::span<ibv_wc> completions)
      ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  void Arm(CompletionQueue& cq, bool solicited_only) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  // Runs `body` once the devices are as the outages have them at this moment, and so the same in
  // every process of the host.
  template <typename Body>
  std::invoke_result_t<Body> AsOfNow(Body body) ABSL_LOCKS_EXCLUDED(kEmulatorLock) {
    return Run([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      UpdateOutages();
      return body();
    });
  }
  // Those of adapters() that have not been removed.
  std::vector<Adapter*> PresentAdapters() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  ibv_port_attr QueryPort(const DevicePort& port) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  // Judges every packet that arrives at this process from now on. Null ends that.
  void SetPacketJudge(PacketJudge judge) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  // The one way to wait, so that no caller needs to know whether time is real. No lock may be held.

  // Call this when polling has found nothing. It lets another process run, or virtual time pass,
  // and returns true, if that seems called for.
  bool Idle() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  // How many empty polls are likely to be cheaper than going to sleep.
  int polls_before_sleep() const;
  // Waits until `done` holds, or until `deadline`. On the real clock `sleep` does that, blocking
  // the thread in the caller's own way. In virtual time the emulator works until then.
  Wakeup Wait(absl::FunctionRef<bool()> done, Time deadline, absl::FunctionRef<Wakeup()> sleep)
      ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  // EDEADLK if a wait for another of the program's threads could never end. May be called under the
  // lock.
  absl::Status CheckOtherThreadsRun() const;
  absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function);

  // An emulator can end, as a simulation's does, before the program has closed all that it opened.
  // This keeps it in being until then. Must not be dropped under the lock.
  std::shared_ptr<void> Hold() const { return self_.lock(); }
  bool has_ended() const { return has_ended_; }

 private:
  friend class Simulation;
  friend class ProcessEmulator;

  Emulator();

  FutexLock& mutex() ABSL_LOCK_RETURNED(kEmulatorLock) { return mutex_; }
  absl::Status Assemble(const Settings& settings, bool simulated);
  void End();
  void UpdateOutages() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  template <typename Body>
  std::invoke_result_t<Body> CallBody(Body& body) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    try {
      return body();
    } catch (const std::bad_alloc&) {
      // The earlier requests of a chain have been posted all the same.
      Transmit();
      throw;
    }
  }
  void Transmit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (driver_ != nullptr) driver_->Transmit();
  }

  FutexLock mutex_;
  std::unique_ptr<cooperation::SupervisedClock> supervised_clock_;
  RealClock real_clock_;
  VirtualClock virtual_clock_;
  const Clock* clock_ = &real_clock_;
  GuardedDma dma_;
  // Null unless the program has a sanitizer that needs it.
  std::unique_ptr<SanitizedDma> sanitized_dma_;
  std::unique_ptr<Fabric> fabric_;
  std::unique_ptr<Diagnostics> diagnostics_;
  Checker* checker_ = nullptr;
  // Null in a forked child.
  std::unique_ptr<Driver> driver_;
  std::atomic<unsigned> idle_streak_ = 0;
  // Empty unless its owner shares it.
  std::weak_ptr<Emulator> self_;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace fauxband::emu
