#include "cli/host_keeper.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/os.h"
#include "cli/descendants.h"
#include "emu/link/inquiry.h"

namespace fauxband::cli {
namespace {

using std::chrono::milliseconds;

// How soon a rule is noticed that `fauxband fault` has added, or a packet has set off.
constexpr Time kPollInterval = milliseconds(50);
constexpr Time kShortestSweepInterval = milliseconds(10);
constexpr Time kLongestSweepInterval = milliseconds(2000);

// The variables that a process was started with. Empty for another user's.
SettingSource EnvironmentOf(pid_t process) {
  constexpr size_t kMaxSize = 16 << 20;
  return
      [block = ReadSmallFile(absl::StrFormat("/proc/%d/environ", process), kMaxSize).value_or("")](
          const char* variable) -> SettingText {
        for (absl::string_view entry : absl::StrSplit(block, absl::ByChar('\0'))) {
          if (absl::ConsumePrefix(&entry, variable) && absl::ConsumePrefix(&entry, "="))
            return {std::string(entry), variable};
        }
        return {"", variable};
      };
}

void Signal(const std::vector<pid_t>& processes, int signal) {
  for (const pid_t process : processes) kill(process, signal);
}

}  // namespace

HostKeeper::HostKeeper(emu::Settings settings)
    : settings_(std::move(settings)), topology_(emu::TopologyOf(settings_)) {}

void HostKeeper::Reload() {
  const auto live_rules = emu::ReadLiveRules(settings_.fabric);
  if (!live_rules.ok() || *live_rules == live_rules_) return;
  absl::StatusOr<std::vector<SharedRule>> rules = ReadSharedRules(settings_, topology_);
  if (!rules.ok()) return;
  live_rules_ = *live_rules;
  rules_ = *std::move(rules);
  std::erase_if(rules_, [](const SharedRule& shared) {
    return !shared.rule || !TraitsOf(shared.rule->kind).acts_on_processes;
  });
}

Time HostKeeper::Enforce() {
  Reload();
  const Time now = MonotonicNow();
  Time next = now + kPollInterval;
  for (const SharedRule& shared : rules_) {
    Follow(shared, now);
    next = std::min({next, shared.outages().NextChange(now),
                     progress_[{shared.start, shared.text}].next_sweep});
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
  if (now >= latest->end) progress.next_sweep = kNever;
  if (now < progress.next_sweep) return;
  Strike(shared, now);
  progress.next_sweep = now + progress.interval;
  progress.interval = std::min(2 * progress.interval, kLongestSweepInterval);
}

void HostKeeper::Strike(const SharedRule& shared, Time now) const {
  const emu::HostIndex host = *shared.rule->host;
  std::vector<pid_t> processes = PlacedOn(host);
  // A paused member that no run has placed stops itself, with a timer that continues it.
  if (shared.rule->kind == emu::FaultKind::kCrash) {
    std::ranges::copy(emu::PidsOfMembers(settings_.fabric, host), std::back_inserter(processes));
  }
  if (!processes.empty()) shared.outages().Count(now);
  // Also before a kill, so that none reacts to the death of another.
  Signal(processes, SIGSTOP);
  if (shared.rule->kind == emu::FaultKind::kCrash) Signal(processes, SIGKILL);
}

void HostKeeper::Resume(emu::HostIndex host) {
  Reload();
  if (FindHostOutage(rules_, emu::FaultKind::kPause, host, MonotonicNow())) return;
  Continue(host);
  paused_.erase(host);
}

void HostKeeper::ResumeAll() {
  for (const emu::HostIndex host : std::exchange(paused_, {})) Continue(host);
}

void HostKeeper::Continue(emu::HostIndex host) const {
  Signal(PlacedOn(host), SIGCONT);
  Signal(emu::PidsOfMembers(settings_.fabric, host), SIGCONT);
}

std::vector<pid_t> HostKeeper::PlacedOn(emu::HostIndex host) const {
  std::vector<pid_t> processes = ListProcesses();
  std::erase_if(processes, [&](pid_t process) {
    const SettingSource environment = EnvironmentOf(process);
    std::error_code ignored;
    return process == getpid() || environment(emu::kRunFolderVariable).text.empty() ||
           !std::filesystem::equivalent(environment(emu::kFabricVariable).text, settings_.fabric,
                                        ignored) ||
           emu::HostFrom(environment, topology_).value_or(std::nullopt) != host;
  });
  return processes;
}

}  // namespace fauxband::cli
