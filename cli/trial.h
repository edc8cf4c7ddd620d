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
  // The end of its output and its findings, indented, and safe for a terminal.
  std::string Details() const;

  Outcome outcome;
  RunReport report;
};

// Calls Launch in a child process. Nothing that the command started outlives it.
absl::StatusOr<Trial> RunTrial(const Arguments& arguments, const Environment& inherited,
                               bool wants_report);

}  // namespace fauxband::cli
