#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <thread>

#include "base/guarded_fd.h"
#include "base/status.h"
#include "base/time.h"

namespace fauxband {

// What a thread of ours sleeps on. It is a pair of sockets, and not an eventfd, so that the thread
// also wakes if the program closes it. Thread-safe.
class Alarm {
 public:
  enum class Cause : uint8_t { kDeadline, kRung, kDescriptor };

  static absl::StatusOr<std::unique_ptr<Alarm>> Create();

  void Ring() const;
  // Rings, and waits for `sleeper` to end. If the program has put files of its own under our
  // numbers, nothing can wake that thread. It is then left behind, and never returns from Await.
  void RingAndJoin(std::thread& sleeper) const;
  // Sleeps until it rings, one of `descriptors` is readable, or `deadline`. If the alarm is lost,
  // it takes a short sleep for a ring.
  Cause Await(std::span<const int> descriptors, Time deadline) const;
  // Whether the program has closed it: as far as is known, and after a look.
  bool is_lost() const { return !read_end_.valid() || !write_end_.valid(); }
  bool CheckLost() const { return read_end_.get() < 0 || write_end_.get() < 0; }

 private:
  enum class Sleeper : uint8_t { kAwake, kAsleep, kEnding };

  Alarm(GuardedFd read_end, GuardedFd write_end)
      : read_end_(std::move(read_end)), write_end_(std::move(write_end)) {}

  const GuardedFd read_end_;
  const GuardedFd write_end_;
  // A thread that is left behind outlives the alarm.
  const std::shared_ptr<std::atomic<Sleeper>> sleeper_ = std::make_shared<std::atomic<Sleeper>>();
};

}  // namespace fauxband
