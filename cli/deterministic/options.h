// The options of a deterministic run.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/child_environment.h"
#include "base/command_line/option.h"
#include "base/setting_source.h"
#include "base/time.h"
#include "lockstep/schedule.h"

namespace fauxband::cli {

inline constexpr const char* kDeterministicVariable = "FAUXBAND_DETERMINISTIC";
inline constexpr const char* kScheduleVariable = "FAUXBAND_SCHEDULE";
inline constexpr const char* kVirtualTimeoutVariable = "FAUXBAND_VIRTUAL_TIMEOUT";
inline constexpr const char* kVerifyVariable = "FAUXBAND_VERIFY";
inline constexpr const char* kGdbVariable = "FAUXBAND_GDB";
inline constexpr const char* kDebuggerVariable = "FAUXBAND_DEBUGGER";

// Where --gdb stops.
struct Breakpoint {
  // A program's name, a pid or a thread's name. Empty for any.
  std::string process;
  // From the start of the run. Nothing for the first finding.
  std::optional<Time> time;
};

struct Determinism {
  lockstep::Schedule schedule;
  Time virtual_timeout = kNever;
  bool verifies = false;
  std::optional<Breakpoint> breakpoint;
  // The process is stopped when gdb attaches, which gdb would report again for each thread.
  std::string debugger = "gdb -q -ex 'handle SIGSTOP nostop noprint nopass'";
};

std::vector<Option> DeterminismOptions();

// Zero means no limit.
absl::StatusOr<Time> ParseTimeout(const std::string& text);

// Nothing for an ordinary run, which may have none of the other options.
absl::StatusOr<std::optional<Determinism>> DeterminismFrom(const SettingSource& source);

// A run inside this one is part of it, and must not take them for its own.
void UnsetDeterminismVariables(Environment& environment);

}  // namespace fauxband::cli
