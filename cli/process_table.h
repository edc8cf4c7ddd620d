#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/time.h"

namespace fauxband::cli {

struct ProcessEntry {
  pid_t pid;
  pid_t parent;
  // In clock ticks since the boot. It tells apart two processes that have had one pid.
  int64_t birth;
};

// The time and the processes, as a command that is part of a run sees them. The supervisor of a
// deterministic run stands outside it, and has its own.
class ProcessControl {
 public:
  virtual ~ProcessControl() = default;

  virtual Time Now() const { return MonotonicNow(); }
  // It had started by then, and less than a tick earlier.
  virtual Time StartOf(const ProcessEntry& process) const;
  virtual void Signal(pid_t process, int signal) const { kill(process, signal); }
};

std::optional<ProcessEntry> FindProcess(pid_t pid);
// All that /proc shows.
std::vector<ProcessEntry> ListProcesses();

}  // namespace fauxband::cli
