// The way into the emulator.
//
// Threads: one lock guards all of an emulator. Hold a Call around every use of its adapters, its
// connection manager and the objects made from them, their destruction included.

#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "base/futex_lock.h"
#include "base/status.h"
#include "base/time.h"
#include "emu/cm/manager.h"
#include "emu/fabric/driver.h"
#include "emu/faults/packet_filter.h"
#include "emu/hca/adapter.h"
#include "emu/hca/completion_queue.h"
#include "emu/profile/settings.h"

namespace fauxband::emu {

class Checker;
class Diagnostics;
class Fabric;
class Faults;
class Simulator;

class Emulator {
 public:
  // Holds the lock. When it ends, the work that it caused gets under way. Calls do not nest.
  class Call {
   public:
    explicit Call(Emulator& emulator) : emulator_(emulator), lock_(emulator.mutex_) {}
    ~Call() {
      if (emulator_.driver_ != nullptr) emulator_.driver_->AfterCall();
    }

   private:
    Emulator& emulator_;
    std::lock_guard<FutexLock> lock_;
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

  // These take no lock. An adapter's name, profile and attributes never change.
  std::deque<Adapter>& adapters();
  absl::StatusOr<Adapter*> FindAdapter(absl::string_view name);
  ConnectionManager& connections();
  Faults& faults();
  // Null if no check is on.
  Checker* checker() const { return checker_; }
  Time Now() const;
  // Null on the real clock.
  Simulator* simulator() const { return simulator_; }

  // These make their own Call.
  absl::StatusOr<int> Poll(CompletionQueue& cq, std::span<ibv_wc> completions);
  void Arm(CompletionQueue& cq, bool solicited_only);
  // Judges every packet that arrives at this process from now on. Null ends that.
  void SetPacketJudge(PacketJudge judge);

  // Call this with no lock held when polling has found nothing. It lets another process run, or
  // virtual time pass, and returns true, if that seems called for.
  bool Idle();

 private:
  friend class Simulation;
  friend class ProcessEmulator;

  Emulator();

  absl::Status StartDiagnostics(const Settings& settings, bool simulated);

  FutexLock mutex_;
  Time virtual_clock_ = {};
  std::unique_ptr<Fabric> fabric_;
  std::unique_ptr<Diagnostics> diagnostics_;
  Checker* checker_ = nullptr;
  // Null in a forked child.
  std::unique_ptr<Driver> driver_;
  Simulator* simulator_ = nullptr;
  std::atomic<unsigned> idle_streak_ = 0;
};

}  // namespace fauxband::emu
