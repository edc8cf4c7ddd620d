// Drives a fabric on the real clock.
//
// A thread that calls the emulator does the work that it finds. What comes up between calls falls
// to a thread of our own, which sleeps until a doorbell or a deadline. Waking that thread takes
// twenty times as long as a message, so two things avoid it:
//
// - A program that keeps polling gets a lease. Other processes then ring no doorbell for frames
//   that its polls will find.
// - A thread that expects an RDMA write or read within microseconds lingers: it polls briefly for
//   that frame before it returns or sleeps.
//
// Neither happens in a deterministic run, where no other thread runs meanwhile.

#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "base/alarm.h"
#include "base/futex_lock.h"
#include "base/status.h"
#include "emu/drive/backoff.h"
#include "emu/drive/driver.h"
#include "emu/drive/engine.h"
#include "emu/drive/yielder.h"

namespace fauxband::emu {

class ProgressThread final : public Driver {
 public:
  // `mutex` is the emulator's lock.
  static absl::StatusOr<std::unique_ptr<ProgressThread>> Start(Engine& engine, FutexLock& mutex,
                                                               bool is_supervised);
  ~ProgressThread() override ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  void Transmit() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void BeforePoll() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void AfterArm() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  bool CheckDescriptorLost() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  bool Idle(unsigned streak) override { return yielder_.YieldIfDue(streak); }
  Wakeup Wait(absl::FunctionRef<bool()> /*done*/, Time /*deadline*/,
              absl::FunctionRef<Wakeup()> sleep) override {
    return sleep();
  }
  absl::Status CheckOtherThreadsRun() const override { return absl::OkStatus(); }
  // Many, since waking a sleeper takes two other threads.
  int polls_before_sleep() const override {
    return is_supervised_ ? 0 : 2048 / static_cast<int>(empty_poll_weight_);
  }
  absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) override;

 private:
  ProgressThread(Engine& engine, FutexLock& mutex, std::unique_ptr<Alarm> alarm,
                 bool is_supervised);

  FutexLock& mutex() const ABSL_LOCK_RETURNED(kEmulatorLock) { return mutex_; }
  void DeliverOwnTraffic() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void WakeThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  uint64_t PollBatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void PollWithoutLease() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void Run() ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  Alarm::Cause Sleep(std::span<const int> watched, Time deadline, bool may_rest) const
      ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  bool TakeTurn(bool peers_are_calling) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void ReviewLease() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void AskForDoorbells() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  Time NextTurn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  bool has_lease() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return lease_end_ != kNever;
  }
  Attention attention() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return has_lease() ? Attention::kOneSided : Attention::kAll;
  }

  void LingerForReply() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void LingerForRequests() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  bool Linger(const uint64_t& counter, Backoff& backoff)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  Engine& engine_ ABSL_GUARDED_BY(kEmulatorLock);
  FutexLock& mutex_;
  const std::unique_ptr<Alarm> alarm_;
  const bool is_supervised_;
  const unsigned empty_poll_weight_;
  std::thread thread_;
  // Changed under the lock, and read without it too.
  std::atomic<uint64_t> polls_ = 0;
  Yielder yielder_;

  bool stopping_ ABSL_GUARDED_BY(kEmulatorLock) = false;
  // When the thread next wakes by itself. Work that is due earlier must raise the alarm.
  Time wakes_by_ ABSL_GUARDED_BY(kEmulatorLock) = Time::min();
  // polls_ when the lease last began, was reviewed or ended, or the program armed a CQ.
  uint64_t polls_before_ ABSL_GUARDED_BY(kEmulatorLock) = 0;
  // kNever while there is no lease.
  Time lease_end_ ABSL_GUARDED_BY(kEmulatorLock) = kNever;
  Backoff reply_backoff_ ABSL_GUARDED_BY(kEmulatorLock);
  Backoff request_backoff_ ABSL_GUARDED_BY(kEmulatorLock);
};

}  // namespace fauxband::emu
