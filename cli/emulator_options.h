// The options that configure the emulator. A program's emulator learns of them through the
// environment.

#pragma once

#include <string>
#include <vector>

#include "base/child_environment.h"
#include "base/command_line/arguments.h"
#include "base/setting_source.h"
#include "emu/settings.h"

namespace fauxband::cli {

inline constexpr const char* kTimeoutVariable = "FAUXBAND_TIMEOUT";

// The options of `run`. Each has a variable.
std::vector<Option> RunOptions();

std::vector<std::string> BuiltinProfileNames();

// Takes each setting from the option that has its variable, or else from `environment`.
SettingSource SourceOf(Arguments arguments, Environment environment);

struct EmulatorSetup {
  emu::Settings settings;
  // Gives a program's emulator the same settings, whichever folder the program changes to.
  Environment environment;
};

// Checks the options, and the variables of `inherited` that they do not override.
absl::StatusOr<EmulatorSetup> SetUpEmulator(const Arguments& arguments, Environment inherited);

}  // namespace fauxband::cli
