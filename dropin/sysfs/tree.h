#pragma once

#include <filesystem>

#include "base/status.h"
#include "emu/profile/settings.h"

namespace fauxband::dropin {

// Where redirect.c looks for the tree.
inline constexpr const char* kSysfsVariable = "FAUXBAND_SYSFS";

// Writes below `root` what the kernel would show of the devices in /sys and /dev.
absl::Status WriteSysfsTree(const std::filesystem::path& root, const emu::Settings& settings);

}  // namespace fauxband::dropin
