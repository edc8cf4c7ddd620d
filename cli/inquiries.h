// What the commands that query a named fabric share.

#pragma once

#include <string>

#include "base/command_line/arguments.h"
#include "base/status.h"
#include "emu/settings.h"

namespace fauxband::cli {

inline constexpr Option kFabricOption = {.name = "fabric",
                                         .value_name = "FOLDER",
                                         .help = "The fabric's folder",
                                         .variable = emu::kFabricVariable,
                                         .is_abbreviable = true};

// The folder that --fabric names, or else its variable.
absl::StatusOr<std::string> ChosenFabric(const Arguments& arguments);

// What `fauxband status` prints.
absl::StatusOr<std::string> DescribeFabric(const std::string& folder);

}  // namespace fauxband::cli
