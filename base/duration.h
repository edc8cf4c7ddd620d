#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "base/time.h"

namespace fauxband {

// Reads what a user typed, such as 250us, 1.5s or 2m. It needs a unit, and is at most a year.
absl::StatusOr<Time> ParseDuration(absl::string_view text);
// As that reads it, and exactly: 250us, or 1m30.5s.
std::string DurationText(Time duration);

}  // namespace fauxband
