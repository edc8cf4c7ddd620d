// Sets a fabric up, runs one command on it, and clears it away. `explore` does so for each trial.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/child_environment.h"
#include "base/command_line/arguments.h"
#include "base/status.h"
#include "cli/judge.h"

namespace fauxband::cli {

// The same status that timeout(1) uses.
inline constexpr int kExitTimedOut = 124;

// A trial sends this through a pipe, so it must stay trivially copyable.
struct Outcome {
  // The signal that killed the command. A script that exits with 128+N counts as killed by N.
  std::optional<int> signal() const;

  // The exit status, or 128 plus the signal, as in a shell.
  int status;
  bool timed_out;
  // The highest number that one of its processes had on the fabric.
  uint32_t processes;
  // How often the last fault rule fired.
  uint64_t firings;
  // The name of the call that a fail-call rule failed last.
  std::array<char, 32> failed_call;
};

struct Launched {
  Outcome outcome;
  RunReport report;
};

// The options are among those of `run`, and the operands are the command. The caller must have
// one thread and exit soon afterwards, because signals stay blocked.
absl::StatusOr<Launched> Launch(const Arguments& arguments, const Environment& inherited,
                                Judge::Audience audience);

// The `fauxband` command that has these arguments, quoted for a shell.
std::string CommandLine(const char* subcommand, const Arguments& arguments);

// Makes the folder if it is missing, and checks that it is private.
absl::Status PrepareNamedFabric(const std::string& folder);

}  // namespace fauxband::cli
