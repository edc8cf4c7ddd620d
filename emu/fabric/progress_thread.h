// Drives a fabric on the real clock.
//
// A thread that calls the emulator does the work that it finds. What comes up between calls falls
// to a thread of our own, which sleeps until a doorbell or a deadline. Waking it takes twenty times
// as long as a message, so there are two ways round that:
//
// - While the program keeps polling it holds a lease, during which other processes do not ring for
//   what polling will find.
// - A thread that has reason to expect a write or a read within microseconds lingers for it.

#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "base/futex_lock.h"
#include "base/os.h"
#include "base/status.h"
#include "emu/fabric/backoff.h"
#include "emu/fabric/driver.h"
#include "emu/fabric/fabric.h"

namespace fauxband::emu {

class ProgressThread final : public Driver {
 public:
  // `mutex` is the emulator's lock.
  static absl::StatusOr<std::unique_ptr<ProgressThread>> Start(Fabric& fabric, FutexLock& mutex);
  // The lock must not be held.
  ~ProgressThread() override;

  void AfterCall() override;
  void BeforePoll() override;
  void AfterArm() override;
  bool Idle(unsigned streak) override;

 private:
  ProgressThread(Fabric& fabric, FutexLock& mutex, EventFlag alarm)
      : fabric_(fabric), mutex_(mutex), alarm_(std::move(alarm)) {}

  void DeliverOwnTraffic();
  void HandOver();
  uint64_t PollBatch();
  void PollWithoutLease();
  void Run();
  void Sleep(std::span<pollfd> watched, Time deadline, bool may_rest) const;
  void TakeTurn(bool peers_are_calling);
  void ReviewLease();
  void AskForDoorbells();
  Time NextTurn();
  bool has_lease() const { return lease_end_ != kNever; }
  Attention attention() const { return has_lease() ? Attention::kOneSided : Attention::kAll; }

  void LingerForReply();
  void LingerForRequests();
  bool Linger(const uint64_t& counter, Backoff& backoff);

  Fabric& fabric_;
  FutexLock& mutex_;
  const EventFlag alarm_;
  std::thread thread_;
  // Changed under mutex_.
  std::atomic<uint64_t> polls_ = 0;
  // Whether the last yield found another thread that wanted the core.
  std::atomic<bool> crowded_ = false;

  // Guarded by mutex_.
  bool stopping_ = false;
  // The thread will take a turn by then without being woken, unless polls do its work.
  Time wakes_by_ = Time::min();
  // polls_ when the lease last began, was reviewed or ended, or the program armed a CQ.
  uint64_t polls_before_ = 0;
  // kNever while there is no lease.
  Time lease_end_ = kNever;
  Backoff reply_backoff_;
  Backoff request_backoff_;
};

}  // namespace fauxband::emu
