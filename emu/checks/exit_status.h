// How a finding reaches the exit status when it cannot be recorded.

#pragma once

#include <string>

#include "base/record.h"
#include "emu/checks/check.h"

namespace fauxband::emu {

inline constexpr int kExitFindings = 86;

// Tells the `fauxband run` that has `run_folder`, at once, since the process may be killed.
// If there is none, the process's own exit status will be kExitFindings. Thread-safe.
void FailTheRun(const std::string& run_folder, Check check);
// For `fauxband run`: the checks that its processes have named.
Checks FindingsIn(const std::string& run_folder);

}  // namespace fauxband::emu
