#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/fabric_rules.h"
#include "cli/placement.h"
#include "cli/process_table.h"

namespace fauxband::cli {

// Does to a host's processes what `crash` and `pause` say. One that has opened a device stops by
// itself, at the very moment. It also keeps the run's /sys in step with the other outages.
class HostKeeper {
 public:
  // `settings.fabric` is the fabric's folder.
  HostKeeper(emu::Settings settings, const ProcessControl& control);

  // Acts on the rules as they are now. Returns when to call it again.
  Time Enforce();
  // When an outage next begins or ends. Until then only what processes do calls for Enforce.
  Time next_change() const { return next_change_; }
  // Continues the processes of `host`, unless a rule pauses it.
  void Resume(emu::HostIndex host);
  // Continues those of this run that Enforce has stopped.
  void ResumeOwn();

 private:
  // What has been done about a rule's latest outage.
  struct Progress {
    Time outage_begin = Time::min();
    // Processes may start or fork during a sweep, so it is repeated, less and less often.
    Time next_sweep = kNever;
    Time interval = {};
  };

  std::vector<Resident> ResidentsOf(emu::HostIndex host) const {
    return ListResidents(settings_.fabric, topology_, host, control_);
  }
  void Signal(const std::vector<pid_t>& processes, int signal) const;
  void Reload();
  void FollowInSysfs();
  void Follow(const SharedRule& shared, Time now);
  void Crash(const SharedRule& shared, const emu::Outage& outage, Time now) const;
  void Pause(const SharedRule& shared, Time now) const;

  const emu::Settings settings_;
  const emu::Topology topology_;
  const ProcessControl& control_;
  Time next_change_ = kNever;
  std::optional<std::vector<emu::LiveRule>> live_rules_;
  std::vector<SharedRule> rules_;
  // False once /sys is known to be as no rule had touched it.
  bool may_show_outage_ = true;
  // By the rule's start and text.
  std::map<std::pair<Time, std::string>, Progress> progress_;
  // The hosts that may have stopped processes.
  std::set<emu::HostIndex> paused_;
};

}  // namespace fauxband::cli
