#include "base/alarm.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "absl/container/inlined_vector.h"
#include "base/os.h"
#include "base/shortage.h"

namespace fauxband {

absl::StatusOr<std::unique_ptr<Alarm>> Alarm::Create() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0) {
    return LastSystemError("cannot create an event descriptor");
  }
  GuardedFd read_end = GuardedFd::Hide(UniqueFd(ends[0]));
  GuardedFd write_end = GuardedFd::Hide(UniqueFd(ends[1]));
  return std::unique_ptr<Alarm>(new Alarm(std::move(read_end), std::move(write_end)));
}

void Alarm::Ring() const {
  const GuestScope guest;
  RetryShortage([&] { return send(write_end_.get(), "", 1, MSG_NOSIGNAL); });
}

void Alarm::RingAndJoin(std::thread& sleeper) const {
  Ring();
  if (CheckLost() && sleeper_->exchange(Sleeper::kEnding) == Sleeper::kAsleep)
    return sleeper.detach();
  sleeper.join();
}

Alarm::Cause Alarm::Await(std::span<const int> descriptors, Time deadline) const {
  constexpr Time kShortSleep = std::chrono::milliseconds(10);
  absl::InlinedVector<pollfd, 4> watched = {{.fd = read_end_.get(), .events = POLLIN}};
  for (const int fd : descriptors) watched.push_back({.fd = fd, .events = POLLIN});
  const std::shared_ptr<std::atomic<Sleeper>> sleeper = sleeper_;
  const bool was_lost = is_lost();
  const bool is_ending = sleeper->exchange(Sleeper::kAsleep) == Sleeper::kEnding;
  const int count = was_lost || is_ending ? -1 : PollUntil(watched, deadline);
  if (sleeper->exchange(Sleeper::kAwake) == Sleeper::kEnding) {
    for (;;) pause();
  }
  if (count == 0) return Cause::kDeadline;
  if (count < 0) {
    // The poll also fails under a descriptor limit below its count.
    std::this_thread::sleep_for(kShortSleep);
    return Cause::kDescriptor;
  }
  if (watched[0].revents == 0) return Cause::kDescriptor;
  std::array<char, 64> rings;
  if (recv(read_end_.get(), rings.data(), rings.size(), 0) == 0) CheckLost();
  return count > 1 ? Cause::kDescriptor : Cause::kRung;
}

}  // namespace fauxband
