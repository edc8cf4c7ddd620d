// Sets a fabric up, runs one command on it, and clears it away. `explore` does so for each trial.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/child_environment.h"
#include "base/command_line/arguments.h"
#include "base/status.h"
#include "cli/judge.h"

namespace fauxband::cli {

// The same status that timeout(1) uses.
inline constexpr int kExitTimedOut = 124;

// A trial sends this through a pipe, so it must stay trivially copyable.
struct Outcome {
  struct ProcessEnd {
    // 0 if there was no such process.
    int pid;
    std::array<char, 32> program;
    bool has_exited;
    // The signal of a crash, unless the program has a handler for it.
    int signal;
  };

  // The exit status, or 128 plus the signal, as in a shell: of `fauxband run`, and of its command.
  int status;
  int command_status;
  // The one that has killed the command itself, or 0.
  int signal;
  // A deadlock counts.
  bool timed_out;
  bool is_deadlock;
  // Whether the first of the report's threads has crashed, or exited with an error.
  bool has_mishap;
  // The highest number that one of its processes had on the fabric.
  uint32_t processes;
  // How often the last fault rule fired.
  uint64_t firings;
  // The name of the call that a fail-call rule failed last.
  std::array<char, 32> failed_call;
  // By their numbers on the fabric, if the audience wants them.
  std::array<ProcessEnd, 256> ends;
};

struct Launched {
  Outcome outcome;
  RunReport report;
};

// The options are among those of `run`, and the operands are the command. The caller must have
// one thread and exit soon afterwards, because signals stay blocked. A deterministic run may
// return in a child of the caller, and writes its steps to `journal` unless that is negative.
absl::StatusOr<Launched> Launch(const Arguments& arguments, const Environment& inherited,
                                Judge::Audience audience, int journal = -1);

// Such as "abort (SIGABRT)", "hang" and "leak".
std::string DescribeDeath(int signal);
std::string DescribeCommandEnd(const Outcome& outcome);
std::string DescribeFindings(const std::vector<Notice>& findings);

// Tells the user how to repeat a deterministic run.
std::string DescribeSeedOfRun(uint64_t seed);

// The `fauxband` command that has these arguments, quoted for a shell.
std::string CommandLine(const char* subcommand, const Arguments& arguments);

// Makes the folder if it is missing, and checks that it is private.
absl::Status PrepareNamedFabric(const std::string& folder);

}  // namespace fauxband::cli
