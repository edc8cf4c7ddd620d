// Runs a command and stands in for it: signals go to it, and its exit status comes back.

#pragma once

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/child_environment.h"
#include "base/status.h"
#include "base/time.h"

namespace fauxband::cli {

// A shell reports a death by a signal as this plus its number.
inline constexpr int kKilledBySignal = 128;

inline constexpr int kCannotRun = 126;
inline constexpr int kNotFound = 127;

int ShellStatusOf(int wait_status);
// Returns only if that fails, with the status that a shell would give, and says why on stderr.
int ExecCommand(const std::vector<std::string>& command, const Environment& environment);

// For a process with one thread, which exits soon after Run().
class Supervisor {
 public:
  // Blocks the signals that would end this process, for Run() to pass on. They stay blocked after
  // the command ends, so that nothing interrupts the clean-up.
  Supervisor();

  // The status as waitpid gives it. The command exits with 127 if there is no such command, and
  // with 126 if it cannot be run. Nothing if it is still running after `timeout`. Meanwhile it
  // calls `chore`, which returns when to call it next.
  absl::StatusOr<std::optional<int>> Run(const std::vector<std::string>& command,
                                         const Environment& environment, Time timeout,
                                         const std::function<Time()>& chore) const;

  // The same for a child that runs already.
  std::optional<int> Await(pid_t child, Time timeout = kNever,
                           const std::function<Time()>& chore = nullptr) const;

  // For a newly forked child.
  [[noreturn]] void BecomeCommand(const std::vector<std::string>& command,
                                  const Environment& environment) const;
  void RestoreSignals() const;
  const sigset_t& blocked() const { return awaited_; }

 private:
  sigset_t awaited_{};
  // The command starts with the signal state that this process had.
  sigset_t original_mask_{};
  sighandler_t original_child_handler_;
};

}  // namespace fauxband::cli
