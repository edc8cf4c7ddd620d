#include "cli/host_keeper.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/os.h"
#include "cli/sysfs_keeper.h"
#include "emu/faults/power.h"
#include "emu/link/folder.h"
#include "emu/link/inquiry.h"

namespace fauxband::cli {
namespace {

using std::chrono::milliseconds;

// How soon a rule is noticed that `fauxband fault` has added.
constexpr Time kPollInterval = milliseconds(50);
// The same for an outage that a packet has set off.
constexpr Time kTriggerPollInterval = milliseconds(5);
constexpr Time kShortestSweepInterval = milliseconds(10);
constexpr Time kLongestSweepInterval = milliseconds(100);

}  // namespace

HostKeeper::HostKeeper(emu::Settings settings, const ProcessControl& control)
    : settings_(std::move(settings)), topology_(emu::TopologyOf(settings_)), control_(control) {}

void HostKeeper::Signal(const std::vector<pid_t>& processes, int signal) const {
  for (const pid_t process : processes) control_.Signal(process, signal);
}

void HostKeeper::Reload() {
  const auto live_rules = emu::ReadLiveRules(settings_.fabric);
  if (!live_rules.ok() || *live_rules == live_rules_) return;
  absl::StatusOr<std::vector<SharedRule>> rules =
      ReadSharedRules(settings_, topology_, control_.Now());
  if (!rules.ok()) return;
  live_rules_ = *live_rules;
  rules_ = *std::move(rules);
  std::erase_if(rules_, [](const SharedRule& shared) {
    return !shared.rule ||
           !(TraitsOf(shared.rule->kind).acts_on_processes || ShowsInSysfs(*shared.rule));
  });
}

void HostKeeper::FollowInSysfs() {
  const auto shows = [](const SharedRule& shared) { return ShowsInSysfs(*shared.rule); };
  if (!std::exchange(may_show_outage_, std::ranges::any_of(rules_, shows)) && !may_show_outage_)
    return;
  if (!UpdateSysfs(settings_.run_folder, topology_, rules_, control_.Now())) return;
  // Another command may have changed the rules, and /sys, since we read them.
  Reload();
  UpdateSysfs(settings_.run_folder, topology_, rules_, control_.Now());
}

Time HostKeeper::Enforce() {
  Reload();
  const Time now = control_.Now();
  FollowInSysfs();
  Time next = now + kPollInterval;
  next_change_ = kNever;
  for (const SharedRule& shared : rules_) {
    if (TraitsOf(shared.rule->kind).acts_on_processes) Follow(shared, now);
    next_change_ = std::min(next_change_, shared.outages().NextChange(now));
    next = std::min({next, next_change_, progress_[{shared.start, shared.text}].next_sweep});
    if (shared.outages().CanTrigger(now)) next = std::min(next, now + kTriggerPollInterval);
  }
  for (const emu::HostIndex host : std::set(paused_)) Resume(host);
  return next;
}

void HostKeeper::Follow(const SharedRule& shared, Time now) {
  const std::optional<emu::Outage> latest = shared.outages().Latest(now);
  if (!latest.has_value()) return;
  Progress& progress = progress_[{shared.start, shared.text}];
  if (progress.outage_begin != latest->begin) {
    progress = {latest->begin, now, kShortestSweepInterval};
    // Even if it is over: `fauxband fault add` may have stopped them.
    if (shared.rule->kind == emu::FaultKind::kPause) paused_.insert(*shared.rule->host);
  }
  if (now < progress.next_sweep) return;
  const bool is_over = now >= latest->end;
  if (shared.rule->kind == emu::FaultKind::kPause) {
    if (!is_over) Pause(shared, now);
  } else if (!is_over || shared.state->swept.get() != latest->begin) {
    // A crash kills even if it was over before anyone looked.
    Crash(shared, *latest, now);
  }
  progress.next_sweep = is_over ? kNever : now + progress.interval;
  progress.interval = std::min(2 * progress.interval, kLongestSweepInterval);
}

void HostKeeper::Crash(const SharedRule& shared, const emu::Outage& outage, Time now) const {
  const emu::HostIndex host = *shared.rule->host;
  const bool is_over = now >= outage.end;
  std::vector<pid_t> processes;
  for (const Resident& resident : ResidentsOf(host)) {
    if (!is_over || resident.since <= outage.end) processes.push_back(resident.pid);
  }
  // After the end, a member that has seen the crash kills itself.
  if (!is_over) {
    std::ranges::copy(emu::PidsOfMembers(settings_.fabric, host), std::back_inserter(processes));
  }
  shared.state->swept.Replace(shared.state->swept.get(), outage.begin);
  if (processes.empty()) return;
  shared.outages().Count(now);
  // The last to leave the fabric removes the record, and `fauxband fault` may be that one.
  const auto presence = emu::FabricFolder::Open(settings_.fabric);
  // All stop before any dies, so that none reacts to the death of another.
  Signal(processes, SIGSTOP);
  const absl::Status recorded = emu::RecordCrash(settings_.fabric, host, std::min(now, outage.end));
  if (!recorded.ok()) Report(recorded.message());
  Signal(processes, SIGKILL);
}

// A member that no run has placed stops itself, with a timer that continues it.
void HostKeeper::Pause(const SharedRule& shared, Time now) const {
  for (const Resident& resident : ResidentsOf(*shared.rule->host)) {
    shared.outages().Count(now);
    control_.Signal(resident.pid, SIGSTOP);
  }
}

void HostKeeper::Resume(emu::HostIndex host) {
  Reload();
  if (FindHostOutage(rules_, emu::FaultKind::kPause, host, control_.Now())) return;
  for (const Resident& resident : ResidentsOf(host)) {
    control_.Signal(resident.pid, SIGCONT);
  }
  Signal(emu::PidsOfMembers(settings_.fabric, host), SIGCONT);
  paused_.erase(host);
}

void HostKeeper::ResumeOwn() {
  for (const emu::HostIndex host : std::exchange(paused_, {})) {
    for (const Resident& resident : ResidentsOf(host)) {
      if (resident.run_folder.empty() || resident.run_folder == settings_.run_folder) {
        control_.Signal(resident.pid, SIGCONT);
      }
    }
  }
}

}  // namespace fauxband::cli
