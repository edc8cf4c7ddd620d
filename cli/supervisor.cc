#include "cli/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "base/system_names.h"

namespace fauxband::cli {
namespace {

constexpr Time kTimeToActOnSignal = std::chrono::seconds(5);

// A key pressed at the terminal signals its whole foreground group. Passing that on would make
// one Ctrl-C look like two.
bool AlreadyReached(pid_t child, const siginfo_t& signal) {
  return (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT) && signal.si_code == SI_KERNEL &&
         getpgid(child) == getpgrp();
}

bool AsksToEnd(const siginfo_t& signal) {
  return signal.si_signo == SIGHUP || signal.si_signo == SIGINT || signal.si_signo == SIGQUIT ||
         signal.si_signo == SIGTERM;
}

// As when its host is paused. It would not act on a signal.
bool IsStopped(pid_t child) {
  siginfo_t state = {};
  return waitid(P_PID, child, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 && state.si_pid != 0;
}

}  // namespace

int ShellStatusOf(int wait_status) {
  return WIFSIGNALED(wait_status) ? kKilledBySignal + WTERMSIG(wait_status)
                                  : WEXITSTATUS(wait_status);
}

int ExecCommand(const std::vector<std::string>& command, const Environment& environment) {
  const absl::Status error = environment.Exec(command);
  Report(error.message());
  return ErrnoOf(error) == ENOENT ? kNotFound : kCannotRun;
}

// SIGCHLD must not be ignored, or the kernel would discard the command's status.
Supervisor::Supervisor() : original_child_handler_(std::signal(SIGCHLD, SIG_DFL)) {
  sigemptyset(&awaited_);
  for (const int signal :
       {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGABRT, SIGPIPE}) {
    sigaddset(&awaited_, signal);
  }
  sigprocmask(SIG_BLOCK, &awaited_, &original_mask_);
}

absl::StatusOr<std::optional<int>> Supervisor::Run(const std::vector<std::string>& command,
                                                   const Environment& environment, Time timeout,
                                                   const std::function<Time()>& chore) const {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child > 0) return Await(child, timeout, chore);
  // The supervisor cannot pass SIGKILL on, so the kernel kills the command when the supervisor
  // dies.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kKilledBySignal + SIGKILL);
  BecomeCommand(command, environment);
}

std::optional<int> Supervisor::Await(pid_t child, Time timeout,
                                     const std::function<Time()>& chore) const {
  const Time start = MonotonicNow();
  Time must_run_until = {};
  for (Time left = timeout; left > Time(); left = timeout - (MonotonicNow() - start)) {
    const Time until_chore = chore ? std::max(chore() - MonotonicNow(), Time()) : kNever;
    const timespec wait = ToTimespec(std::min(left, until_chore));
    siginfo_t signal = {};
    if (sigtimedwait(&awaited_, &signal, &wait) < 0) continue;
    if (signal.si_signo != SIGCHLD && !AlreadyReached(child, signal)) kill(child, signal.si_signo);
    if (AsksToEnd(signal)) must_run_until = MonotonicNow() + kTimeToActOnSignal;
    // A pause may stop it again before it has acted, which brings us here with SIGCHLD.
    if (MonotonicNow() < must_run_until && IsStopped(child)) kill(child, SIGCONT);
    // This also reaps the orphans that we have adopted.
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return status;
    }
  }
  return std::nullopt;
}

void Supervisor::RestoreSignals() const {
  (void)std::signal(SIGCHLD, original_child_handler_);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

void Supervisor::BecomeCommand(const std::vector<std::string>& command,
                               const Environment& environment) const {
  RestoreSignals();
  _exit(ExecCommand(command, environment));
}

}  // namespace fauxband::cli
