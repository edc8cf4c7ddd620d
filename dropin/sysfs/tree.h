#pragma once

#include <filesystem>

#include "base/status.h"
#include "emu/topology/topology.h"

namespace fauxband::dropin {

// Where redirect.c looks for the trees, and how many hosts there are.
inline constexpr const char* kSysfsVariable = "FAUXBAND_SYSFS";
inline constexpr const char* kSysfsHostsVariable = "FAUXBAND_SYSFS_HOSTS";

// Writes what the kernel of each host would show of its devices in /sys and /dev. A host's tree is
// `root`/INDEX, to which its name in lower case is a link.
absl::Status WriteSysfsTrees(const std::filesystem::path& root, const emu::Topology& topology);

}  // namespace fauxband::dropin
