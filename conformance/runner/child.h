// Runs code that may crash or hang in a process of its own.

#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/time.h"

namespace fauxband::conformance {

struct ChildResult {
  // What the child wrote to the descriptor that it was given, and to stdout and stderr.
  std::string messages;
  std::string output;
  // How it ended, unless it exited with status 0: "killed by signal 11 (Segmentation fault)".
  std::optional<std::string> abnormal_end;
  // Its last NoteStep().
  std::string last_step;
  std::string last_step_where;
};

// The caller must have no other thread. The child, and whatever it started, is gone on return.
absl::StatusOr<ChildResult> RunInChild(const std::function<void(int fd)>& body, Time limit);

}  // namespace fauxband::conformance
