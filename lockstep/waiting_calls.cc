#include "lockstep/waiting_calls.h"

#include <linux/futex.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/socket.h>

#include <climits>
#include <cstring>

#include "lockstep/call_numbers.h"

namespace fauxband::lockstep {
namespace {

using For = WaitingCall::For;
using Timeout = WaitingCall::Timeout;

std::optional<WaitingCall> FutexCallOf(const Call& call) {
  const int clock = (call[1] & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  switch (call.Int(1) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
      return {{"futex", For::kFutex, Timeout::kTimespec, 3, -ETIMEDOUT}};
    case FUTEX_WAIT_BITSET:
      return {{"futex", For::kFutex, Timeout::kDeadline, 3, -ETIMEDOUT, clock}};
    case FUTEX_LOCK_PI:
      return {{"futex", For::kLock, Timeout::kDeadline, 3, -ETIMEDOUT}};
    case FUTEX_LOCK_PI2:
      return {{"futex", For::kLock, Timeout::kDeadline, 3, -ETIMEDOUT, clock}};
    default:
      return std::nullopt;
  }
}

template <typename T>
std::vector<T> ArrayAt(const Thread& thread, uint64_t address, size_t count) {
  const std::string bytes = thread.memory().Read(address, count * sizeof(T));
  std::vector<T> items(bytes.size() / sizeof(T));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), items.size() * sizeof(T));
  return items;
}

std::vector<pollfd> SelectedBy(const Thread& thread, const Call& call) {
  constexpr std::array<int16_t, 3> kEvents = {POLLIN, POLLOUT, POLLPRI};
  std::vector<pollfd> selected;
  for (size_t set = 0; set < kEvents.size(); ++set) {
    if (call[1 + set] == 0) continue;
    const auto bytes = ArrayAt<uint8_t>(thread, call[1 + set], (call.Int(0) + 7) / 8);
    for (int fd = 0; fd < call.Int(0) && std::cmp_less(fd / 8, bytes.size()); ++fd) {
      if ((bytes[fd / 8] >> fd % 8 & 1) != 0) selected.push_back({fd, kEvents[set]});
    }
  }
  return selected;
}

}  // namespace

std::optional<WaitingCall> WaitingCall::Of(const Call& call) {
  using enum For;
  using enum Timeout;
  switch (call.number) {
      // clang-format off
    case SYS_read:            return {{"read", kInput}};
    case SYS_readv:           return {{"readv", kInput}};
    case SYS_recvfrom:        return {{"recv", kInput}};
    case SYS_recvmsg:         return {{"recvmsg", kInput}};
    case SYS_recvmmsg:        return {{"recvmmsg", kInput}};
    case SYS_accept:
    case SYS_accept4:         return {{"accept", kInput}};
    case SYS_write:           return {{"write", kOutput}};
    case SYS_writev:          return {{"writev", kOutput}};
    case SYS_sendto:          return {{"send", kOutput}};
    case SYS_sendmsg:         return {{"sendmsg", kOutput}};
    case SYS_sendmmsg:        return {{"sendmmsg", kOutput}};
    case SYS_connect:         return {{"connect", kOutput}};
    case SYS_poll:            return {{"poll", kPollSet, kMilliseconds, 2}};
    case SYS_ppoll:           return {{"poll", kPollSet, kUpdatedTimespec, 2}};
    case SYS_select:          return {{"select", kSelectSets, kUpdatedTimeval, 4}};
    case SYS_pselect6:        return {{"select", kSelectSets, kUpdatedTimespec, 4}};
    case SYS_epoll_wait:
    case SYS_epoll_pwait:     return {{"epoll_wait", kEpoll, kMilliseconds, 3}};
    case SYS_epoll_pwait2:    return {{"epoll_wait", kEpoll, kTimespec, 3}};
    case SYS_nanosleep:       return {{"sleep", kTime, kTimespec, 0}};
    case SYS_pause:           return {{"pause", kSignal}};
    case SYS_rt_sigsuspend:   return {{"sigsuspend", kSignal}};
    case SYS_rt_sigtimedwait: return {{"sigwait", kSignal, kTimespec, 2, -EAGAIN}};
    case SYS_wait4:
    case SYS_waitid:          return {{"wait", kSignal}};
    case SYS_semop:           return {{"semop", kLock}};
    case SYS_semtimedop:      return {{"semop", kLock, kTimespec, 3, -EAGAIN}};
    case SYS_msgsnd:          return {{"msgsnd", kLock}};
    case SYS_msgrcv:          return {{"msgrcv", kLock}};
    case SYS_mq_timedsend:    return {{"mq_send", kLock, kDeadline, 4, -ETIMEDOUT}};
    case SYS_mq_timedreceive: return {{"mq_receive", kLock, kDeadline, 4, -ETIMEDOUT}};
    // clang-format on
    case SYS_clock_nanosleep:
      return {{"sleep", kTime, (call[1] & TIMER_ABSTIME) != 0 ? kDeadline : kTimespec, 2, 0,
               call.Int(0)}};
    case SYS_futex:
      return FutexCallOf(call);
    case SYS_flock:
      if ((call[1] & (LOCK_NB | LOCK_UN)) != 0) return std::nullopt;
      return {{"flock", kLock}};
    case SYS_fcntl:
      if (call.Int(1) != F_SETLKW && call.Int(1) != F_OFD_SETLKW) return std::nullopt;
      return {{"fcntl", kLock}};
    default:
      return std::nullopt;
  }
}

int FlagsOf(const Call& call) {
  if (call.number == SYS_sendto || call.number == SYS_recvfrom) return call.Int(3);
  return call.number == SYS_sendmsg || call.number == SYS_recvmsg ? call.Int(2) : 0;
}

bool ReturnsAtOnce(const Call& call) {
  if (call.number == SYS_epoll_wait) return call.Int(3) == 0;
  // With an address, the socket may need a port first.
  return (FlagsOf(call) & MSG_DONTWAIT) != 0 && (call.number != SYS_sendto || call[4] == 0);
}

Waits::FutexKey KeyOfFutex(const Thread& thread, const Call& call, uint64_t address) {
  if ((call[1] & FUTEX_PRIVATE_FLAG) != 0) return {thread.process->pid, address};
  return {0, address % PAGE_SIZE};
}

Waits::Causes CausesOf(const Thread& thread, const WaitingCall& traits, const Call& call) {
  Waits::Causes causes;
  switch (traits.what) {
    case For::kInput:
    case For::kEpoll:
      causes.descriptors = {{call.Int(0), POLLIN}};
      break;
    case For::kOutput:
      causes.descriptors = {{call.Int(0), POLLOUT}};
      // A Unix socket polls writable while the listener or the receiver that it wants has no room.
      causes.is_unwatched =
          (call.number == SYS_connect && thread.memory().Get<sa_family_t>(call[1]) == AF_UNIX) ||
          (call.number == SYS_sendto && call[4] != 0);
      break;
    case For::kPollSet:
      causes.descriptors = ArrayAt<pollfd>(thread, call[0], static_cast<unsigned>(call[1]));
      std::erase_if(causes.descriptors, [](const pollfd& each) { return each.fd < 0; });
      break;
    case For::kSelectSets:
      causes.descriptors = SelectedBy(thread, call);
      break;
    case For::kFutex:
      causes.futex = KeyOfFutex(thread, call, call[0]);
      break;
    case For::kLock:
      causes.is_unwatched = true;
      break;
    case For::kSignal:
    case For::kTime:
      break;
  }
  return causes;
}

std::vector<iovec> PiecesOf(const Thread& thread, const Call& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_write:
    case SYS_recvfrom:
    case SYS_sendto:
      return {{reinterpret_cast<void*>(call[1]), call[2]}};
    case SYS_readv:
    case SYS_writev:
      return ArrayAt<iovec>(thread, call[1], std::min<size_t>(call[2], IOV_MAX));
    case SYS_recvmsg:
    case SYS_sendmsg: {
      const msghdr message = thread.memory().Get<msghdr>(call[1]).value_or(msghdr{});
      return ArrayAt<iovec>(thread, reinterpret_cast<uint64_t>(message.msg_iov),
                            std::min<size_t>(message.msg_iovlen, IOV_MAX));
    }
    default:
      return {};
  }
}

}  // namespace fauxband::lockstep
