// Drives a fabric on the real clock.
//
// A thread that calls the emulator does the work that it finds. What comes up between calls falls
// to a thread of our own, which sleeps until a doorbell or a deadline. Waking that thread takes
// twenty times as long as a message, so two things avoid it:
//
// - A program that keeps polling gets a lease. Other processes then ring no doorbell for frames
// that
//   its polls will find.
// - A thread that expects an RDMA write or read within microseconds lingers: it polls briefly for
//   that frame before it returns or sleeps.

#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "base/futex_lock.h"
#include "base/os.h"
#include "base/status.h"
#include "emu/drive/backoff.h"
#include "emu/drive/driver.h"
#include "emu/drive/engine.h"

namespace fauxband::emu {

class ProgressThread final : public Driver {
 public:
  // `mutex` is the emulator's lock.
  static absl::StatusOr<std::unique_ptr<ProgressThread>> Start(Engine& engine, FutexLock& mutex);
  // The lock must not be held.
  ~ProgressThread() override;

  void Transmit() override;
  void BeforePoll() override;
  void AfterArm() override;
  bool Idle(unsigned streak) override;
  Wakeup Wait(absl::FunctionRef<bool()> /*done*/, Time /*deadline*/,
              absl::FunctionRef<Wakeup()> sleep) override {
    return sleep();
  }
  absl::Status CheckOtherThreadsRun() const override { return absl::OkStatus(); }
  // Many, since waking a sleeper takes two other threads.
  int polls_before_sleep() const override { return 2048; }
  absl::StatusOr<std::unique_ptr<Service>> StartService(ServiceFunction function) override;

 private:
  ProgressThread(Engine& engine, FutexLock& mutex, EventFlag alarm)
      : engine_(engine), mutex_(mutex), alarm_(std::move(alarm)) {}

  void DeliverOwnTraffic();
  void WakeThread();
  uint64_t PollBatch();
  void PollWithoutLease();
  void Run();
  void Sleep(std::span<pollfd> watched, Time deadline, bool may_rest) const;
  bool TakeTurn(bool peers_are_calling);
  void ReviewLease();
  void AskForDoorbells();
  Time NextTurn();
  bool has_lease() const { return lease_end_ != kNever; }
  Attention attention() const { return has_lease() ? Attention::kOneSided : Attention::kAll; }

  void LingerForReply();
  void LingerForRequests();
  bool Linger(const uint64_t& counter, Backoff& backoff);

  Engine& engine_;
  FutexLock& mutex_;
  const EventFlag alarm_;
  std::thread thread_;
  // Changed under mutex_.
  std::atomic<uint64_t> polls_ = 0;
  // Whether the last yield found another thread that wanted the core.
  std::atomic<bool> crowded_ = false;

  // Guarded by mutex_.
  bool stopping_ = false;
  // When the thread next wakes by itself. Work that is due earlier must raise the alarm.
  Time wakes_by_ = Time::min();
  // polls_ when the lease last began, was reviewed or ended, or the program armed a CQ.
  uint64_t polls_before_ = 0;
  // kNever while there is no lease.
  Time lease_end_ = kNever;
  Backoff reply_backoff_;
  Backoff request_backoff_;
};

}  // namespace fauxband::emu
