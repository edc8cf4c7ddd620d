#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cli/fabric_rules.h"

namespace fauxband::cli {

// Does to a host's processes what `crash` and `pause` say. One that has opened a device does that
// to itself. This reaches the rest, such as a shell that `fauxband on` started, and those that are
// stopped.
class HostKeeper {
 public:
  // `settings.fabric` is the fabric's folder.
  explicit HostKeeper(emu::Settings settings);

  // Acts on the rules as they are now. Returns when to call it again.
  Time Enforce();
  // Continues the processes of `host`, unless a rule pauses it.
  void Resume(emu::HostIndex host);
  // Continues all that Enforce has stopped.
  void ResumeAll();

 private:
  // What has been done about a rule's latest outage.
  struct Progress {
    Time outage_begin = Time::min();
    // Processes may start or fork during a sweep, so it is repeated, less and less often.
    Time next_sweep = kNever;
    Time interval = {};
  };

  void Reload();
  void Follow(const SharedRule& shared, Time now);
  void Strike(const SharedRule& shared, Time now) const;
  void Continue(emu::HostIndex host) const;
  // Those that a run of this fabric has put on `host` by name or by --host-from.
  std::vector<pid_t> PlacedOn(emu::HostIndex host) const;

  const emu::Settings settings_;
  const emu::Topology topology_;
  std::optional<std::vector<emu::LiveRule>> live_rules_;
  std::vector<SharedRule> rules_;
  // By the rule's start and text.
  std::map<std::pair<Time, std::string>, Progress> progress_;
  // The hosts that may have stopped processes.
  std::set<emu::HostIndex> paused_;
};

}  // namespace fauxband::cli
