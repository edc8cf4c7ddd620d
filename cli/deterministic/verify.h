// --verify

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband::cli {

// Calls `run` in a child, twice, with a descriptor for its journal. It returns an exit status, and
// writes `files`. Shows the output of the first, and gives its status, or else says how they
// differ.
absl::StatusOr<int> RunTwice(const std::function<int(int journal)>& run,
                             const std::vector<std::string>& files);

}  // namespace fauxband::cli
