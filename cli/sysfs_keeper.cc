#include "cli/sysfs_keeper.h"

#include "emu/sysfs/tree.h"

namespace fauxband::cli {
namespace {

// The set that the ports of its outages are in. Null if there is none.
uint32_t emu::HostState::*EffectOf(emu::FaultKind kind) {
  switch (kind) {
    case emu::FaultKind::kPortDown:
    case emu::FaultKind::kDeviceFatal:
      return &emu::HostState::down;
    case emu::FaultKind::kGidChange:
      return &emu::HostState::moved_gids;
    case emu::FaultKind::kDeviceRemove:
      return &emu::HostState::removed;
    default:
      return nullptr;
  }
}

}  // namespace

bool ShowsInSysfs(const emu::Rule& rule) {
  return EffectOf(rule.kind) != nullptr && rule.process.empty();
}

bool UpdateSysfs(const std::string& run_folder, const emu::Topology& topology,
                 std::span<const SharedRule> rules, Time now) {
  bool has_changed = false;
  for (emu::HostIndex host = 0; !run_folder.empty() && host < topology.hosts().size(); ++host) {
    emu::HostState state;
    for (const SharedRule& shared : rules) {
      if (!ShowsInSysfs(*shared.rule) || !shared.outages().IsActive(now)) continue;
      for (const emu::PortId port : topology.PortsOf(host)) {
        if (shared.rule->place().Contains(topology, port))
          state.*EffectOf(shared.rule->kind) |= emu::HostState::BitOf(port);
      }
    }
    // It fails for a run that has no /sys.
    has_changed |=
        emu::ShowTree(emu::SysfsRootIn(run_folder), topology, host, state).value_or(false);
  }
  return has_changed;
}

}  // namespace fauxband::cli
