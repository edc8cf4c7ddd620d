// The fault rules that a fabric's processes share, as a command sees them.

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/status.h"
#include "emu/faults/live_rules.h"
#include "emu/faults/outage.h"
#include "emu/settings.h"

namespace fauxband::cli {

struct SharedRule {
  // Only for one that has a `rule`.
  emu::OutageSchedule outages() const { return {*rule, start, *state}; }

  std::string text;
  // Nothing if it names a host or a device that this command does not know of.
  std::optional<emu::Rule> rule;
  Time start;
  std::shared_ptr<emu::RuleState> state;
  // Nothing for a rule that the run was given.
  std::optional<emu::LiveRule> live;
};

// Those of `fauxband fault add`, and then those of the run that `settings` are from, unless they
// have been removed.
absl::StatusOr<std::vector<SharedRule>> ReadSharedRules(const emu::Settings& settings,
                                                        const emu::Topology& topology,
                                                        Time now = MonotonicNow());

// The outage of this kind that `host` is in, and its rule. Of several, the one that ends last.
struct HostOutage {
  const SharedRule* cause;
  Time end;
};
std::optional<HostOutage> FindHostOutage(const std::vector<SharedRule>& rules, emu::FaultKind kind,
                                         emu::HostIndex host, Time now);

}  // namespace fauxband::cli
