// The faults that last for a time: partitions, ports that are down, and failed devices and hosts.

#include <algorithm>
#include <utility>

#include "base/guest_scope.h"
#include "emu/faults/injector.h"
#include "emu/faults/power.h"

namespace fauxband::emu {
namespace {

// Whether it names hosts, and no part of one.
bool SeparatesWholeHosts(const Rule& rule) {
  const auto is_whole = [](const Place& place) {
    return place.device.empty() && !place.port_number;
  };
  const bool names_path_within_host = rule.from.host.has_value() && rule.from.host == rule.to.host;
  return (rule.host || rule.from.host || rule.to.host) && !names_path_within_host &&
         rule.device.empty() && !rule.port_number && is_whole(rule.from) && is_whole(rule.to);
}

}  // namespace

// By the schedule and not by is_in_outage, so that it holds before this process has been woken.
bool Injector::Cuts(const Entry& entry, const MatchContext& context) const {
  const Rule& rule = entry.rule();
  if (!entry.applies || !entry.is_outage() || rule.kind == FaultKind::kPause ||
      rule.kind == FaultKind::kGidChange)
    return false;
  bool is_in_the_way = false;
  if (rule.kind == FaultKind::kPartition) {
    // A host that is cut off from the others still reaches itself.
    const bool is_spared = node_.topology().has_many_hosts() && SeparatesWholeHosts(rule) &&
                           HostOf(context.port) == HostOf(context.peer_port);
    is_in_the_way = entry.trigger.SelectsPath(context) && !is_spared;
  } else {
    // Here `qp=` only says whose packets set the outage off.
    is_in_the_way =
        entry.trigger.SelectsPort(context.port) || entry.trigger.SelectsPort(context.peer_port);
  }
  return is_in_the_way && entry.outages().IsActive(Now());
}

bool Injector::IsCut(const Header& packet) const {
  return std::ranges::any_of(entries_,
                             [&](const Entry& entry) { return Cuts(entry, ContextOf(packet)); });
}

bool Injector::IsCutForAll(const Header& packet) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.installation.reaches_all && entry.rule().process.empty() &&
           Cuts(entry, ContextOf(packet));
  });
}

bool Injector::HasCrashedSince(HostIndex host, Time time) const {
  const auto restart = restarts_.find(host);
  if (restart != restarts_.end() && restart->second > time) return true;
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    if (entry.rule().kind != FaultKind::kCrash || entry.rule().host != host) return false;
    const std::optional<Outage> latest = entry.outages().Latest(Now());
    return latest.has_value() && latest->end > time;
  });
}

void Injector::JudgeByOutage(Entry& entry, const MatchContext& context, Fate& fate) {
  const Time now = Now();
  const OutageSchedule outages = entry.outages();
  if (outages.CanTrigger(now) && entry.trigger.Picks(context) && outages.Trigger(now)) {
    const GuestScope guest;
    if (!TraitsOf(entry.rule().kind).acts_on_processes && outages.Count(now)) {
      NoteFiring(entry, context);
    }
    if (entry.installation.shared_state != nullptr) process_.wake_others();
    FollowOutage(entry, now);
    // CatchUp then sets the true deadline.
    StartTimer(now);
  }
  if (Cuts(entry, context)) fate.copies = 0;
}

// A process that looks late still goes through the latest outage, however short it was.
void Injector::FollowOutage(Entry& entry, Time now) {
  const std::optional<Outage> latest = entry.outages().Latest(now);
  if (!latest.has_value() || latest->end <= born_) return;
  if (std::exchange(entry.seen_outage, latest->begin) != latest->begin) {
    if (entry.is_in_outage) EndOutage(entry);
    BeginOutage(entry, now);
  }
  if (entry.is_in_outage && now >= latest->end) EndOutage(entry);
}

void Injector::BeginOutage(Entry& entry, Time now) {
  const Rule& rule = entry.rule();
  const bool acts_on_processes = TraitsOf(rule.kind).acts_on_processes;
  const bool has_host = acts_on_processes && node_.hosts().contains(*rule.host);
  // A crash or a pause of an empty host has tested nothing.
  if ((has_host || !acts_on_processes) && entry.outages().Count(now)) NoteFiring(entry, {});
  entry.is_in_outage = true;
  if (has_host && rule.kind == FaultKind::kPause) must_pause_ = !process_.is_simulated;
  if (has_host && rule.kind == FaultKind::kCrash) {
    if (!process_.is_simulated) {
      LosePower(node_.topology().hosts()[*rule.host].name, rule.text, process_.is_in_run);
    }
    connections_.PowerOff(*rule.host);
  }
  const bool fails_devices = rule.kind == FaultKind::kDeviceFatal || rule.kind == FaultKind::kCrash;
  for (Adapter& adapter : node_.adapters()) {
    if (!entry.trigger.SelectsPort(adapter.id())) continue;
    if (fails_devices) adapter.Fail(CauseOf(rule));
    if (rule.kind == FaultKind::kDeviceRemove) adapter.Remove(CauseOf(rule));
  }
  UpdatePorts();
  node_.ProbeAgain();
}

void Injector::EndOutage(Entry& entry) {
  const Rule& rule = entry.rule();
  entry.is_in_outage = false;
  for (Adapter& adapter : node_.adapters()) {
    const auto is_in = [&](FaultKind kind) { return IsInOutage(kind, adapter.id()); };
    if ((rule.kind == FaultKind::kCrash || rule.kind == FaultKind::kDeviceRemove) &&
        entry.trigger.SelectsPort(adapter.id()) && !is_in(FaultKind::kCrash) &&
        !is_in(FaultKind::kDeviceFatal) && !is_in(FaultKind::kDeviceRemove)) {
      adapter.Restart();
    }
  }
  if (rule.kind == FaultKind::kPause && !IsInOutage(FaultKind::kPause, PortAt(*rule.host, 0))) {
    filter_.ReleaseTo(*rule.host);
  }
  UpdatePorts();
}

bool Injector::IsInOutage(FaultKind kind, PortId port) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.rule().kind == kind && entry.is_in_outage && entry.trigger.SelectsPort(port);
  });
}

void Injector::UpdatePorts() {
  for (Adapter& adapter : node_.adapters()) {
    for (DevicePort& port : adapter.ports()) {
      adapter.SetPortUp(port, !IsInOutage(FaultKind::kPortDown, port.id()));
      adapter.MoveGids(port, IsInOutage(FaultKind::kGidChange, port.id()));
    }
  }
}

// From the timer, so that the `fauxband fault add` which brought the rule has had its answer.
void Injector::PauseIfDue() {
  if (!std::exchange(must_pause_, false)) return;
  const Time now = Now();
  Time end = now;
  for (const Entry& entry : entries_) {
    if (entry.rule().kind != FaultKind::kPause || entry.rule().host != node_.current_host())
      continue;
    if (const std::optional<Outage> latest = entry.outages().Latest(now))
      end = std::max(end, latest->end);
  }
  if (end > now) PauseUntil(end);
}

}  // namespace fauxband::emu
