// What the user chose for the emulator. The fauxband command and the emulator share this, so that
// an option and its FAUXBAND_* variable mean the same.

#pragma once

#include <string>

#include "base/status.h"
#include "emu/profile/profile.h"

namespace fauxband::emu {

inline constexpr int kMaxDevices = 16;

inline constexpr const char* kProfileVariable = "FAUXBAND_PROFILE";
inline constexpr const char* kDevicesVariable = "FAUXBAND_DEVICES";
inline constexpr const char* kDeviceNameVariable = "FAUXBAND_DEVICE_NAME";
inline constexpr const char* kFabricVariable = "FAUXBAND_FABRIC";
inline constexpr const char* kMemoryGuardVariable = "FAUXBAND_MEMORY_GUARD";

struct Settings {
  Profile profile;
  int devices = 2;
  // Device N is named this, followed by N.
  std::string device_name = "faux";
  // The folder of a shared fabric. Empty for the in-process one.
  std::string fabric;
  // Whether to handle SIGSEGV and SIGBUS in the adapter's own copies.
  bool memory_guard = true;
};

// Reads the variables above; one that is empty counts as unset. An error names the variable.
// Whether the fabric's folder is usable is left to the fabric.
absl::StatusOr<Settings> SettingsFromEnvironment();

absl::StatusOr<int> ParseDeviceCount(const std::string& text);
absl::Status CheckDeviceName(const std::string& prefix);

}  // namespace fauxband::emu
