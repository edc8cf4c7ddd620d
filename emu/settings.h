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
#include "emu/topology/topology.h"

namespace fauxband::emu {

inline constexpr const char* kProfileVariable = "FAUXBAND_PROFILE";
inline constexpr const char* kDevicesVariable = "FAUXBAND_DEVICES";
inline constexpr const char* kDeviceNameVariable = "FAUXBAND_DEVICE_NAME";
inline constexpr const char* kHostsVariable = "FAUXBAND_HOSTS";
inline constexpr const char* kTopologyVariable = "FAUXBAND_TOPOLOGY";
inline constexpr const char* kHostVariable = "FAUXBAND_HOST";
inline constexpr const char* kHostFromVariable = "FAUXBAND_HOST_FROM";
inline constexpr const char* kFabricVariable = "FAUXBAND_FABRIC";
inline constexpr const char* kWireVariable = "FAUXBAND_WIRE";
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

  // Hosts host0 to hostN-1, each with the devices above.
  int hosts = 1;
  // Takes the place of `hosts`, `devices`, `device_name` and `profile`. It also has the wire.
  std::optional<Topology> topology;
  // The name of the one that this process is on. Empty for the first.
  std::string host;
};

// Reads the variables above; one that is empty counts as unset. An error names the origin of the
// bad value. Whether the fabric's folder is usable is left to the fabric.
absl::StatusOr<Settings> SettingsFrom(const SettingSource& source);
absl::StatusOr<Settings> SettingsFromEnvironment();

DeviceDefaults DeviceDefaultsOf(const Settings& settings);
Topology TopologyOf(const Settings& settings);
// The one that `settings.host` names. It must exist.
HostSpec OwnHost(const Settings& settings);
// Each name once, of all hosts.
std::vector<std::string> DeviceNames(const Settings& settings);

// The host of a process whose variables come from `source`. Nothing if they name none.
absl::StatusOr<std::optional<HostIndex>> HostFrom(const SettingSource& source,
                                                  const Topology& topology);

absl::StatusOr<int> ParseHostCount(const std::string& text);
absl::StatusOr<int> ParseDeviceCount(const std::string& text);
absl::Status CheckDeviceName(const std::string& prefix);

}  // namespace fauxband::emu
