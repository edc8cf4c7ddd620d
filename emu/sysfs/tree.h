// What the kernel of each host would show of its devices in /sys and /dev, and tell over netlink.
// dropin/sysfs/ puts that in front of programs.
//
// A tree shows one state of one host, and never changes but for its counters. `root`/INDEX is a
// link to the host's present tree, and its name in lower case is a link to that.

#pragma once

#include <cstdint>
#include <filesystem>

#include "base/status.h"
#include "emu/topology/topology.h"

namespace fauxband::emu {

// Where the trees are, and how many hosts there are.
inline constexpr const char* kSysfsVariable = "FAUXBAND_SYSFS";
inline constexpr const char* kSysfsHostsVariable = "FAUXBAND_SYSFS_HOSTS";

inline std::filesystem::path SysfsRootIn(const std::filesystem::path& run_folder) {
  return run_folder / "hosts";
}

// What outages have done to a host. Each set has the bits of some of its ports.
struct HostState {
  static constexpr uint32_t BitOf(PortId port) { return 1U << port % kPortIdsPerHost; }

  uint32_t down = 0;
  uint32_t moved_gids = 0;
  uint32_t removed = 0;
};

absl::Status WriteSysfsTrees(const std::filesystem::path& root, const Topology& topology);
// The path of that tree, which is written unless it exists.
absl::StatusOr<std::filesystem::path> ProvideTree(const std::filesystem::path& root,
                                                  const Topology& topology, HostIndex host,
                                                  const HostState& state);
// Makes it the host's present tree. False if it was already.
absl::StatusOr<bool> ShowTree(const std::filesystem::path& root, const Topology& topology,
                              HostIndex host, const HostState& state);

}  // namespace fauxband::emu
