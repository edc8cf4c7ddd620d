// One run of an exploration. Its output is captured, not shown.

#pragma once

#include <string>

#include "base/child_environment.h"
#include "base/command_line/arguments.h"
#include "base/status.h"
#include "cli/launch.h"

namespace fauxband::cli {

enum class Ending { kSuccess, kError, kCrash, kHang, kCheckFailed };

struct Trial {
  Ending ending() const;
  // Such as "crash (SIGSEGV)".
  std::string Describe() const;

  Outcome outcome;
  // The end of its output, indented, and safe for a terminal.
  std::string last_lines;
  bool has_leak;
};

// Calls Launch in a child process. Nothing that the command started outlives it.
absl::StatusOr<Trial> RunTrial(const Arguments& arguments, const Environment& inherited);

// The `fauxband run` that does the same, quoted for a shell.
std::string CommandLine(const Arguments& arguments);

}  // namespace fauxband::cli
