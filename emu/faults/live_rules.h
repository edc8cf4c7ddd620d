// The rules that `fauxband fault` has put on a fabric. They are a file in its folder, and
// hold for present and future members until they are removed.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "emu/faults/rule_state.h"

namespace fauxband::emu {

struct LiveRule {
  bool operator==(const LiveRule&) const = default;

  // The rule's times count from this. The clock starts again when the machine does.
  Time start() const { return std::min(added, MonotonicNow()); }

  // On the real clock. It also tells two rules with the same text apart.
  Time added;
  std::string text;
};

// Never waits, and never sees half of a change.
absl::StatusOr<std::vector<LiveRule>> ReadLiveRules(const std::string& folder);

// What its processes share.
absl::StatusOr<std::shared_ptr<RuleState>> OpenStateOf(const std::string& folder,
                                                       const LiveRule& rule);

// All or none. Members learn of a change when they are asked about their faults.
absl::Status AddLiveRules(const std::string& folder, const std::vector<std::string>& texts);
absl::Status RemoveLiveRule(const std::string& folder, const LiveRule& rule);
absl::Status ClearLiveRules(const std::string& folder);

}  // namespace fauxband::emu
