#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "base/time.h"

namespace fauxband::cli {

struct ProcessEntry {
  // It had started by then, on the clock of MonotonicNow, and less than a tick earlier.
  Time started_by() const;

  pid_t pid;
  pid_t parent;
  // In clock ticks since the boot. It tells apart two processes that have had one pid.
  int64_t birth;
};

std::optional<ProcessEntry> FindProcess(pid_t pid);
// All that /proc shows.
std::vector<ProcessEntry> ListProcesses();

}  // namespace fauxband::cli
