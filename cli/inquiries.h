// What the commands that query a named fabric share.

#pragma once

#include <string>

#include "base/command_line/arguments.h"
#include "base/status.h"
#include "emu/link/member.h"
#include "emu/settings.h"

namespace fauxband::cli {

inline constexpr Option kFabricOption = {
    .name = "fabric",
    .value_name = "FOLDER",
    .help = "The fabric's folder; inside a run, that of the run",
    .variable = emu::kFabricVariable,
    .is_abbreviable = true};

// The folder that --fabric names, or else its variable.
absl::StatusOr<std::string> ChosenFabric(const Arguments& arguments);

// With the hosts and devices that its runs have, unless options or variables say otherwise.
absl::StatusOr<emu::Settings> SettingsOfFabric(const Arguments& arguments,
                                               const std::string& folder);

// As "process 3 on host1".
std::string NameOf(const emu::Member& member, const emu::Topology& topology);

// What `fauxband status` prints.
absl::StatusOr<std::string> DescribeFabric(const std::string& folder,
                                           const emu::Topology& topology);

}  // namespace fauxband::cli
