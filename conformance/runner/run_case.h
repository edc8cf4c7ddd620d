#pragma once

#include "base/status.h"
#include "base/time.h"
#include "conformance/runner/case.h"
#include "conformance/runner/result.h"

namespace fauxband::conformance {

// Runs one case under GoogleTest in a child process. A crash or a hang is a failed case; an error
// means that no process could be started.
absl::StatusOr<CaseResult> RunCase(const Case& tested, Time limit);

}  // namespace fauxband::conformance
