// One run of an exploration. Its output is captured, not shown.

#pragma once

#include <sys/types.h>

#include <string>

#include "base/child_environment.h"
#include "base/command_line/arguments.h"
#include "base/status.h"
#include "base/unique_fd.h"
#include "cli/launch.h"

namespace fauxband::cli {

struct Trial {
  // The end of its output, its findings and its threads, indented, and safe for a terminal.
  std::string Details() const;

  Outcome outcome;
  RunReport report;
};

// Calls Launch in a child process. Nothing that the command started outlives it.
absl::StatusOr<Trial> RunTrial(const Arguments& arguments, const Environment& inherited,
                               Judge::Audience audience);

// The same, while the caller goes on.
class BackgroundTrial {
 public:
  static absl::StatusOr<BackgroundTrial> Start(const Arguments& arguments,
                                               const Environment& inherited,
                                               Judge::Audience audience);

  // Call it once.
  absl::StatusOr<Trial> Await() const;

 private:
  BackgroundTrial(pid_t child, UniqueFd reply) : child_(child), reply_(std::move(reply)) {}

  pid_t child_;
  UniqueFd reply_;
};

// Each line with two spaces before it, and with its end.
std::string Indented(const std::string& text);

}  // namespace fauxband::cli
