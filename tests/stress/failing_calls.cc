#include "tests/stress/failing_calls.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>
#include <optional>
#include <thread>

#include "tests/stress/handles.h"

namespace fauxband::stress {
namespace {

bool IsSpared(const seccomp_data& call) {
  if (call.nr == SYS_mmap) return (call.args[3] & MAP_SHARED) == 0;
  // The conversation's own.
  if (call.nr == SYS_fcntl) return call.args[1] == F_SETFL || call.args[1] == F_GETFL;
  if (call.nr != SYS_sendto && call.nr != SYS_recvfrom) return false;
  int type = 0;
  socklen_t size = sizeof type;
  getsockopt(static_cast<int>(call.args[0]), SOL_SOCKET, SO_TYPE, &type, &size);
  // A peek is the program's own wait for an event, which reports its failure.
  return type == SOCK_SEQPACKET || (call.args[3] & MSG_PEEK) != 0;
}

}  // namespace

void FailCalls(const FailingCall& call, int nth, Time duration, std::atomic<int>& failures) {
  // The judge starts first, so that the filter does not apply to it.
  std::promise<int> listener;
  std::thread([call, nth, duration, &failures, ready = listener.get_future()]() mutable {
    const int fd = ready.get();
    if (fd < 0) return;
    std::optional<Time> end;
    for (;;) {
      seccomp_notif made = {};
      if (ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, &made) != 0) continue;
      const bool counts = !IsSpared(made.data);
      const bool is_first = counts && nth-- == 0;
      if (is_first) end = MonotonicNow() + duration;
      seccomp_notif_resp verdict = {.id = made.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
      if (is_first || (counts && end > MonotonicNow())) {
        verdict = {.id = made.id, .error = -call.error};
        ++failures;
      }
      ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &verdict);
    }
  }).detach();

  std::array<sock_filter, 4> program = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(call.number), 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
  }};
  const sock_fprog filter = {program.size(), program.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  const auto fd = static_cast<int>(
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter));
  listener.set_value(fd);
  Require(fd >= 0, "seccomp");
}

}  // namespace fauxband::stress
