// The rules that `fauxband fault` has put on a named fabric. They are a file in its folder, and
// hold for present and future members until they are cleared.

#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"

namespace fauxband::emu {

struct LiveRule {
  // On the real clock. It also tells two rules with the same text apart.
  Time added;
  std::string text;
};

// Never waits, and never sees half of a change.
absl::StatusOr<std::vector<LiveRule>> ReadLiveRules(const std::string& folder);

// All or none. Members learn of a change when they are asked about their faults.
absl::Status AddLiveRules(const std::string& folder, const std::vector<std::string>& texts);
absl::Status ClearLiveRules(const std::string& folder);

}  // namespace fauxband::emu
