#pragma once

#include <span>

#include "cli/fabric_rules.h"

namespace fauxband::cli {

// Whether the outages of this rule show in /sys for every process of a host.
bool ShowsInSysfs(const emu::Rule& rule);

// Has a run's /sys show what the `rules` have done by `now`. False if it did so already.
bool UpdateSysfs(const std::string& run_folder, const emu::Topology& topology,
                 std::span<const SharedRule> rules, Time now);

}  // namespace fauxband::cli
