#include "dropin/common/events.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <numeric>

#include "base/explain.h"
#include "base/shortage.h"

namespace fauxband::dropin {
namespace {

constexpr std::chrono::seconds kLongWait(2);

}  // namespace

absl::StatusOr<EventFd> EventFd::Create() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return LastSystemError("cannot create an event descriptor");
  }
  return EventFd(GuardedFd(UniqueFd(ends[0])), GuardedFd::Hide(UniqueFd(ends[1])));
}

EventFd::EventFd(GuardedFd read_end, GuardedFd write_end)
    : read_end_(std::move(read_end)), write_end_(std::move(write_end)), process_(getpid()) {}

bool EventFd::blocks() const { return (fcntl(fd(), F_GETFL) & O_NONBLOCK) == 0; }

void EventFd::Set(bool readable) {
  if (std::exchange(readable_, readable) == readable || getpid() != process_) return;
  const GuestScope guest;
  char byte = 0;
  if (readable) {
    RetryShortage([&] { return send(write_end_.get(), &byte, 1, MSG_DONTWAIT | MSG_NOSIGNAL); });
  } else {
    RetryShortage([&] { return recv(read_end_.get(), &byte, 1, MSG_DONTWAIT); });
  }
}

absl::Status EventFd::Await(emu::Emulator& emulator) const {
  if (getpid() != process_) {
    return ErrnoError(EINVAL, "the channel was made before a fork, and belongs to the parent");
  }
  if (!blocks()) {
    emulator.Idle();
    return Peek();
  }
  absl::Status peeked;
  const auto sleep = [&] {
    peeked = Peek();
    return Wakeup::kNotified;
  };
  const auto is_readable = [&] {
    const EmulatorLock lock(emulator);
    return readable_;
  };
  if (emulator.Wait(is_readable, kNever, sleep) != Wakeup::kStuck) return peeked;
  return ErrnoError(EDEADLK, "nothing is left that could cause an event");
}

absl::Status EventFd::Peek() const {
  char byte = 0;
  const std::weak_ptr<const void> self = alive_;
  const ssize_t size = recv(read_end_.get(), &byte, 1, MSG_PEEK);
  // Another thread has destroyed the channel. On the kernel's files such a wait just goes on.
  if (size == 0 && self.expired()) pause();
  if (size == 0 && !self.expired())
    return ErrnoError(EIO, "the program has closed a descriptor of the channel");
  return size > 0 ? absl::OkStatus() : LastSystemError("cannot wait for an event");
}

void Unacknowledged::Add(emu::Checker* checker, emu::HeldResource kind) {
  const MutexLock lock(mutex_);
  if (++balances_[static_cast<size_t>(kind)] == 0) none_left_.NotifyAll();
  if (checker == nullptr || balances_[static_cast<size_t>(kind)] <= 0) return;
  checker_ = checker;
  ++held_[static_cast<size_t>(kind)];
  checker->Count(kind, 1);
}

absl::Status Unacknowledged::Acknowledge(unsigned count, emu::HeldResource kind) {
  const MutexLock lock(mutex_);
  if (int64_t& held = held_[static_cast<size_t>(kind)]; held > 0) {
    const int64_t returned = std::min<int64_t>(count, held);
    held -= returned;
    checker_->Count(kind, -returned);
  }
  int64_t& balance = balances_[static_cast<size_t>(kind)];
  const int64_t before = std::exchange(balance, balance - count);
  if (balance == 0) none_left_.NotifyAll();
  if (balance >= 0) return absl::OkStatus();
  return ErrnoError(EINVAL, "%d events are acknowledged, but only %d await that", count,
                    std::max<int64_t>(before, 0));
}

std::string Unacknowledged::DescribeImbalance() const {
  const int64_t surplus = -std::ranges::min(balances_);
  if (surplus > 0)
    return absl::StrFormat("%d more events have been acknowledged than delivered", surplus);
  return absl::StrFormat("%d events are not acknowledged",
                         std::reduce(balances_.begin(), balances_.end()));
}

absl::Status Unacknowledged::CheckCanWait(const emu::Emulator& emulator) {
  const MutexLock lock(mutex_);
  if (is_even() || emulator.CheckOtherThreadsRun().ok()) return absl::OkStatus();
  return ErrnoError(EDEADLK, "this would wait for ever: %s", DescribeImbalance());
}

void Unacknowledged::AwaitNone(const char* object) {
  const GuestScope guest;
  const MutexLock lock(mutex_);
  const auto none = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return is_even(); };
  if (none_left_.WaitFor(mutex_, kLongWait, none)) return;
  const std::string message =
      std::ranges::min(balances_) < 0
          ? absl::StrFormat("destroying the %s waits for ever: %s", object, DescribeImbalance())
          : absl::StrFormat("destroying the %s waits until %d of its events are acknowledged",
                            object, std::reduce(balances_.begin(), balances_.end()));
  if (checker_ == nullptr || !checker_->Add(emu::Check::kUnackedEvents, message)) Explain(message);
  none_left_.Wait(mutex_, none);
}

}  // namespace fauxband::dropin
