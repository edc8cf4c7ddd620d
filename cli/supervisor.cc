#include "cli/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"
#include "cli/arguments.h"

namespace fauxband::cli {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// A key pressed at the terminal signals its whole foreground group. Passing that on would make
// one Ctrl-C look like two.
bool AlreadyReached(pid_t child, const siginfo_t& signal) {
  return (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT) && signal.si_code == SI_KERNEL &&
         getpgid(child) == getpgrp();
}

}  // namespace

// A child's status is lost while SIGCHLD is ignored.
Supervisor::Supervisor() : original_child_handler_(std::signal(SIGCHLD, SIG_DFL)) {
  sigemptyset(&awaited_);
  for (const int signal :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGPIPE}) {
    sigaddset(&awaited_, signal);
  }
  sigprocmask(SIG_BLOCK, &awaited_, &original_mask_);
}

absl::StatusOr<std::optional<int>> Supervisor::Run(std::vector<std::string> command,
                                                   Time timeout) const {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) BecomeCommand(command, parent);
  const Time start = MonotonicNow();
  for (Time left = timeout; left > Time(); left = timeout - (MonotonicNow() - start)) {
    const timespec wait = ToTimespec(left);
    siginfo_t signal = {};
    if (sigtimedwait(&awaited_, &signal, timeout != kNever ? &wait : nullptr) < 0) continue;
    if (signal.si_signo != SIGCHLD && !AlreadyReached(child, signal)) kill(child, signal.si_signo);
    // Orphans that we have adopted end here too.
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != child) continue;
      return WIFSIGNALED(status) ? kKilledBySignal + WTERMSIG(status) : WEXITSTATUS(status);
    }
  }
  return std::nullopt;
}

void Supervisor::BecomeCommand(std::vector<std::string>& command, pid_t parent) const {
  // SIGKILL cannot be passed on, so the kernel does it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kKilledBySignal + SIGKILL);
  (void)std::signal(SIGCHLD, original_child_handler_);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
  execvp(command[0].c_str(), ArgumentVector(command).data());
  const absl::Status error = LastSystemError("cannot run " + command[0]);
  Report(error.message());
  _exit(ErrnoOf(error) == ENOENT ? kNotFound : kCannotRun);
}

}  // namespace fauxband::cli
