// The installed files that belong to this copy of the command.

#pragma once

#include <string>

#include "base/status.h"
#include "emu/settings.h"

namespace fauxband::cli {

// PREFIX/lib/fauxband, found from the real path of PREFIX/bin/fauxband.
absl::StatusOr<std::string> LibraryFolder();

// A dat.conf that offers each emulated device, with and without thread safety.
std::string EmulatorDatConf(const emu::Settings& settings, const std::string& library_folder);

}  // namespace fauxband::cli
