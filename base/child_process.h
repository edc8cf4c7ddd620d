// Runs code that may crash, hang or flood its output in a process of its own, and captures what it
// writes.

#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "base/status.h"
#include "base/time.h"

namespace fauxband {

struct ChildOptions {
  // The child is killed if it runs longer.
  Time time_limit = kNever;
  // How many bytes of output to keep. The rest is read and dropped.
  size_t max_output = size_t{64} << 10;
  // Whether to keep the last of those bytes, and not the first.
  bool keeps_end_of_output = false;
  // By default the child leads a process group, and all of the group is killed when it ends.
  // A child that ends its own descendants stays in the caller's group, so that the terminal's
  // signals reach it. If the caller dies it gets SIGTERM, not SIGKILL, and so can still clean up.
  bool ends_its_descendants = false;
};

struct ChildResult {
  // What the child wrote to the descriptor that it was given, up to 64 KiB.
  std::string reply;
  // What it wrote to stdout and stderr.
  std::string output;
  bool output_is_cut = false;

  // Of these three, only the one that says how it ended is set.
  bool timed_out = false;
  int signal = 0;
  int exit_status = 0;
};

// Forks, and calls `body` in the child, with /dev/null as its input. If `body` returns, the child
// exits with 0 and runs no exit handlers. An error means that no child could be started.
//
// The caller must have no other thread.
absl::StatusOr<ChildResult> RunInChild(const std::function<void(int reply_fd)>& body,
                                       const ChildOptions& options = {});

}  // namespace fauxband
