// The installed files that belong to this copy of the command.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/topology/topology.h"

namespace fauxband::cli {

// PREFIX/lib/fauxband, found from the real path of PREFIX/bin/fauxband.
absl::StatusOr<std::string> LibraryFolder();

// PREFIX/bin
std::string CommandFolder(const std::string& library_folder);

// The name of each DAT IA of `hosts`, once: a device's, and with "-2" for its second port.
std::vector<std::string> IaNames(std::span<const emu::HostSpec> hosts);
// A dat.conf that offers those, with and without thread safety.
std::string EmulatorDatConf(std::span<const emu::HostSpec> hosts,
                            const std::string& library_folder);

}  // namespace fauxband::cli
