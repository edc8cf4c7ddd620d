// Puts the drop-in libraries in front of a program that is about to start.

#pragma once

#include <string>

#include "base/child_environment.h"
#include "base/status.h"
#include "emu/topology/topology.h"

namespace fauxband::dropin {

inline constexpr const char* kPreloadVariable = "FAUXBAND_PRELOAD";

enum class Preload {
  // The verbs libraries, and the view of /sys.
  kAll,
  kVerbs,
  // The libraries are only put in the search path.
  kNone,
};

// Reads "all", "verbs" or "none".
absl::StatusOr<Preload> ParsePreload(const std::string& text);

// Adds the drop-ins to the program's `environment`. `libraries` is PREFIX/lib/fauxband, and
// `scratch` is a folder that lasts as long as the program does. Does nothing for an installation
// that leaves the drop-ins out.
absl::Status AddDropIns(const std::string& libraries, const std::string& scratch,
                        const emu::Topology& topology, Preload preload, bool has_checks,
                        Environment& environment);

}  // namespace fauxband::dropin
