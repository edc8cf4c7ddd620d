// Runs a command and stands in for it: signals go to it, and its exit status comes back.

#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"

namespace fauxband::cli {

// A shell reports a death by a signal as this plus its number.
inline constexpr int kKilledBySignal = 128;

// For a process with one thread, which exits soon after Run().
class Supervisor {
 public:
  // From here on, the signals that would end this process wait for the command instead. They stay
  // blocked after it ends, so that nothing interrupts the clean-up.
  Supervisor();

  // The status as a shell gives it: 128+N for signal N, 127 if there is no such command, and 126
  // if it cannot be run. Nothing if it is still running after `timeout`.
  absl::StatusOr<std::optional<int>> Run(std::vector<std::string> command, Time timeout) const;

 private:
  [[noreturn]] void BecomeCommand(std::vector<std::string>& command, pid_t parent) const;

  sigset_t awaited_{};
  // What the command should inherit.
  sigset_t original_mask_{};
  sighandler_t original_child_handler_;
};

}  // namespace fauxband::cli
