// Reading topology files. docs/hosts.md describes the format.

#pragma once

#include <string>

#include "base/status.h"
#include "emu/topology/topology.h"

namespace fauxband::emu {

// An error reads "`path`:LINE: KEY: cause". Profiles that are files are found from the folder of
// `path`.
absl::StatusOr<Topology> ParseTopology(const std::string& text, const std::string& path,
                                       const DeviceDefaults& defaults);
absl::StatusOr<Topology> LoadTopology(const std::string& path, const DeviceDefaults& defaults);

}  // namespace fauxband::emu
