// What one run of the whole search does to the command.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "cli/report/run_report.h"
#include "emu/topology/topology.h"
#include "lockstep/schedule.h"

namespace fauxband::cli {

struct Scenario {
  bool is_kind() const {
    return rules.empty() && schedule.policy == lockstep::Schedule::Policy::kListed &&
           schedule.preemptions.empty();
  }

  uint64_t seed;
  lockstep::Schedule schedule = {lockstep::Schedule::Policy::kListed};
  std::vector<std::string> rules;
};

// `calm` is a run with no faults, to whose length and traffic the faults are fitted.
Scenario DrawScenario(uint64_t seed, const RunReport& calm, const emu::Topology& topology,
                      bool has_outages);

// One of the rules that a search draws, or shrinks them to, in words.
std::string DescribeRule(const std::string& text, const emu::Topology& topology);

}  // namespace fauxband::cli
