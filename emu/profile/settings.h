// What the user chose for the emulator. The fauxband command and the emulator share this, so that
// an option and its FAUXBAND_* variable mean the same.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/setting_source.h"
#include "base/status.h"
#include "emu/checks/exit_status.h"
#include "emu/checks/options.h"
#include "emu/faults/rule.h"
#include "emu/profile/profile.h"

namespace fauxband::emu {

inline constexpr int kMaxDevices = 16;

inline constexpr const char* kProfileVariable = "FAUXBAND_PROFILE";
inline constexpr const char* kDevicesVariable = "FAUXBAND_DEVICES";
inline constexpr const char* kDeviceNameVariable = "FAUXBAND_DEVICE_NAME";
inline constexpr const char* kFabricVariable = "FAUXBAND_FABRIC";
inline constexpr const char* kMemoryGuardVariable = "FAUXBAND_MEMORY_GUARD";
inline constexpr const char* kFaultVariable = "FAUXBAND_FAULT";
inline constexpr const char* kFaultsVariable = "FAUXBAND_FAULTS";
inline constexpr const char* kSeedVariable = "FAUXBAND_SEED";
inline constexpr const char* kTimeScaleVariable = "FAUXBAND_TIME_SCALE";

struct Settings {
  Profile profile;
  int devices = 2;
  // Device N is named this, followed by N.
  std::string device_name = "faux";
  // The folder of a shared fabric. Empty for the in-process one.
  std::string fabric;
  // Whether to handle SIGSEGV and SIGBUS in the adapter's own copies.
  bool memory_guard = true;

  // Those of the file, and then the others.
  std::vector<Rule> faults;
  // Without one, a simulation uses 0 and the real clock a random one.
  std::optional<uint64_t> seed;
  double time_scale = 1;
  std::string run_folder;

  // Without them, even a simulation takes these from the environment.
  std::optional<DiagnosticOptions> diagnostics;
};

// Reads the variables above; one that is empty counts as unset. An error names the origin of the
// bad value. Whether the fabric's folder is usable is left to the fabric.
absl::StatusOr<Settings> SettingsFrom(const SettingSource& source);
absl::StatusOr<Settings> SettingsFromEnvironment();

std::vector<std::string> DeviceNames(const Settings& settings);
// Picks a seed, and says on stderr how to get it again.
uint64_t ChooseSeed();

absl::StatusOr<int> ParseDeviceCount(const std::string& text);
absl::Status CheckDeviceName(const std::string& prefix);

}  // namespace fauxband::emu
