#include "lockstep/thread.h"

#include <algorithm>

#include "lockstep/call_numbers.h"
#include "lockstep/proc_file.h"

namespace fauxband::lockstep {

UniqueFd Process::Borrow(int fd) {
  if (!pidfd.valid()) pidfd = UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  return UniqueFd(static_cast<int>(syscall(SYS_pidfd_getfd, pidfd.get(), fd, 0)));
}

UniqueFd Thread::Reopen(int fd, int mode) const {
  const std::string path = absl::StrCat("/proc/", tracee.tid(), "/fd/", fd);
  return UniqueFd(open(path.c_str(), mode | O_NONBLOCK | O_CLOEXEC));
}

// As the checks name it. /proc/PID/comm has only 15 characters.
std::string Process::ProgramName() const {
  const pid_t tid = threads.empty() ? pid : threads.begin()->second->tracee.tid();
  std::string path = ProcFile(tid, "cmdline");
  path.resize(std::min(path.find('\0'), path.size()));
  return path.substr(path.rfind('/') + 1);
}

}  // namespace fauxband::lockstep
