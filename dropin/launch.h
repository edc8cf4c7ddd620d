// Putting the drop-in libraries in front of the programs that this process starts.

#pragma once

#include <string>

#include "base/status.h"
#include "emu/profile/settings.h"

namespace fauxband::dropin {

// "all" (the default), "verbs" or "none".
inline constexpr const char* kPreloadVariable = "FAUXBAND_PRELOAD";

// Changes the environment. `libraries` is PREFIX/lib/fauxband, and `scratch` is a folder that lasts
// as long as the programs do. Does nothing for an installation that leaves the drop-ins out.
absl::Status ExportDropIns(const std::string& libraries, const std::string& scratch,
                           const emu::Settings& settings);

}  // namespace fauxband::dropin
