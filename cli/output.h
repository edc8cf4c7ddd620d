// How a command prints its result, or why it has none.

#pragma once

#include <string>

#include "base/status.h"

namespace fauxband::cli {

// The exit status when a command could not do its job, usage errors included.
inline constexpr int kExitTrouble = 2;

// These two return the exit status.
int Fail(const absl::Status& status);
int Print(const std::string& text);

}  // namespace fauxband::cli
