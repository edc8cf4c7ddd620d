// Asking the processes of a named fabric.

#pragma once

#include <array>
#include <string>

#include "base/status.h"
#include "cli/arguments.h"
#include "emu/profile/settings.h"

namespace fauxband::cli {

inline constexpr Option kFabricOption = {"fabric", "FOLDER", "The fabric's folder",
                                         emu::kFabricVariable};

// From the option, or else from its variable.
absl::StatusOr<std::string> ChosenFabric(const Arguments& arguments);

// What `fauxband status` prints.
absl::StatusOr<std::string> DescribeFabric(const std::string& folder);

}  // namespace fauxband::cli
