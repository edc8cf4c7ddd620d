// Drives a fabric on the real clock.
//
// A thread that calls the emulator does the work that it finds. What comes up between calls falls
// to a thread of our own, which sleeps until a doorbell or a deadline. While the program keeps
// polling it holds a lease, during which other processes do not ring for what polling will find.

#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "base/os.h"
#include "base/status.h"
#include "emu/fabric/driver.h"
#include "emu/fabric/fabric.h"

namespace fauxband::emu {

class ProgressThread final : public Driver {
 public:
  // `mutex` is the emulator's lock.
  static absl::StatusOr<std::unique_ptr<ProgressThread>> Start(Fabric& fabric, std::mutex& mutex);
  // The lock must not be held.
  ~ProgressThread() override;

  void AfterCall() override;
  void BeforePoll() override;
  void AfterArm() override;
  void Idle(unsigned streak) override;

 private:
  ProgressThread(Fabric& fabric, std::mutex& mutex, EventFlag alarm)
      : fabric_(fabric), mutex_(mutex), alarm_(std::move(alarm)) {}

  void Run();
  void TakeTurn(bool peers_are_calling);
  void ReviewLease();
  void AskForDoorbells();
  Time NextTurn() const;

  Fabric& fabric_;
  std::mutex& mutex_;
  const EventFlag alarm_;
  std::thread thread_;

  // Guarded by mutex_.
  bool stopping_ = false;
  // The thread will take a turn by then without being woken.
  Time wakes_by_ = Time::min();
  // Since the lease was last reviewed or, with no lease, since the program last armed a CQ.
  unsigned polls_ = 0;
  // kNever while there is no lease.
  Time lease_end_ = kNever;
};

}  // namespace fauxband::emu
