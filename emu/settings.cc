#include "emu/settings.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "base/text.h"
#include "emu/profile/load.h"
#include "emu/topology/load.h"

namespace fauxband::emu {
namespace {

// Leaves room for the number within the 64 bytes of a verbs device name.
constexpr size_t kLongestPrefix = 60;

absl::StatusOr<std::string> ParseDeviceName(const std::string& prefix) {
  FAUX_RETURN_IF_ERROR(CheckDeviceName(prefix));
  return prefix;
}

absl::StatusOr<std::optional<uint64_t>> ParseSeed(const std::string& text) {
  uint64_t seed = 0;
  if (absl::SimpleAtoi(text, &seed)) return seed;
  return ErrnoError(EINVAL, "expected a whole number from 0, not \"%s\"", absl::CHexEscape(text));
}

absl::StatusOr<double> ParseTimeScale(const std::string& text) {
  double scale = 0;
  if (absl::SimpleAtod(text, &scale) && scale >= 1e-6 && scale <= 1000) return scale;
  return ErrnoError(EINVAL, "expected a factor from 0.000001 to 1000, such as 0.01, not \"%s\"",
                    absl::CHexEscape(text));
}

absl::StatusOr<int> ParseCount(const std::string& text, int most, const char* things) {
  int count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= most) return count;
  return ErrnoError(EINVAL, "expected 1 to %d %s, not \"%s\"", most, things,
                    absl::CHexEscape(text));
}

absl::StatusOr<std::string> ParseVariableName(const std::string& name) {
  if (name.find_first_of("=$ ") == std::string::npos) return name;
  return ErrnoError(EINVAL, "expected a variable's name, such as OMPI_COMM_WORLD_RANK, not \"%s\"",
                    absl::CHexEscape(name));
}

absl::Status ReadHosts(const SettingSource& source, Settings& settings) {
  const SettingText hosts = source(kHostsVariable);
  const SettingText file = source(kTopologyVariable);
  if (!hosts.text.empty() && !file.text.empty()) {
    return ErrnoError(EINVAL, "%s and %s exclude each other", hosts.origin, file.origin);
  }
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kHostsVariable, ParseHostCount, settings.hosts));
  const auto load = [&](const std::string& path) {
    return LoadTopology(path, DeviceDefaultsOf(settings));
  };
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kTopologyVariable, load, settings.topology));
  const auto add_wire = [&](const std::string& text) -> absl::StatusOr<Topology> {
    FAUX_ASSIGN_OR_RETURN(const WireSpec wire, FindWire(text));
    return TopologyOf(settings).WithWire(wire);
  };
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kWireVariable, add_wire, settings.topology));
  const Topology topology = TopologyOf(settings);
  FAUX_ASSIGN_OR_RETURN(const std::optional<HostIndex> host, HostFrom(source, topology));
  if (host.has_value()) settings.host = topology.hosts()[*host].name;
  return absl::OkStatus();
}

absl::Status ReadFaults(const SettingSource& source, Settings& settings) {
  constexpr size_t kMaxFileSize = 1 << 20;
  const Topology topology = TopologyOf(settings);
  const auto load = [&topology](const std::string& path) -> absl::StatusOr<std::vector<Rule>> {
    FAUX_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, kMaxFileSize));
    return ParseRuleFile(text, path, topology);
  };
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kFaultsVariable, load, settings.faults));
  std::vector<Rule> listed;
  FAUX_RETURN_IF_ERROR(ReadSetting(
      source, kFaultVariable,
      [&topology](const std::string& text) { return ParseRuleList(text, topology); }, listed));
  settings.faults.insert(settings.faults.end(), listed.begin(), listed.end());
  if (settings.faults.size() <= kMaxRules) return absl::OkStatus();
  return ErrnoError(E2BIG, "the limit is %d fault rules", kMaxRules);
}

}  // namespace

DeviceDefaults DeviceDefaultsOf(const Settings& settings) {
  return {settings.devices, settings.device_name, std::make_shared<Profile>(settings.profile)};
}

Topology TopologyOf(const Settings& settings) {
  if (settings.topology.has_value()) return *settings.topology;
  return Topology::Uniform(settings.hosts, DeviceDefaultsOf(settings));
}

HostSpec OwnHost(const Settings& settings) {
  const Topology topology = TopologyOf(settings);
  return topology.hosts()[settings.host.empty() ? 0 : topology.FindHost(settings.host).value()];
}

std::vector<std::string> DeviceNames(const Settings& settings) {
  return TopologyOf(settings).DeviceNames();
}

// dropin/sysfs/redirect.c makes the same choice.
absl::StatusOr<std::optional<HostIndex>> HostFrom(const SettingSource& source,
                                                  const Topology& topology) {
  std::string variable;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kHostFromVariable, ParseVariableName, variable));
  std::optional<HostIndex> host;
  const auto by_name = [&](const std::string& name) { return topology.FindHost(name); };
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kHostVariable, by_name, host));
  if (host.has_value() || variable.empty()) return host;
  const auto by_number = [&](const std::string& text) -> absl::StatusOr<HostIndex> {
    uint64_t number = 0;
    if (absl::SimpleAtoi(text, &number)) return number % topology.hosts().size();
    return ErrnoError(EINVAL, "it chooses the host, so expected a whole number from 0, not \"%s\"",
                      absl::CHexEscape(text.substr(0, 80)));
  };
  FAUX_RETURN_IF_ERROR(ReadSetting(source, variable.c_str(), by_number, host));
  return host;
}

absl::StatusOr<Settings> SettingsFrom(const SettingSource& source) {
  Settings settings;
  if (!source(kWireVariable).text.empty()) {
    FAUX_ASSIGN_OR_RETURN(settings.profile, LoadProfile("roce"));
    // As rxe. Programs such as perftest take the peer's limit for their own.
    settings.profile.limits.max_qp_rd_atom = settings.profile.limits.max_qp_init_rd_atom = 128;
    // A program that uses every device would offer its peers one that they cannot reach.
    settings.devices = 1;
  }
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kProfileVariable, LoadProfile, settings.profile));
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kDevicesVariable, ParseDeviceCount, settings.devices));
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kDeviceNameVariable, ParseDeviceName, settings.device_name));
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kMemoryGuardVariable, ParseSwitch, settings.memory_guard));
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kSeedVariable, ParseSeed, settings.seed));
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kTimeScaleVariable, ParseTimeScale, settings.time_scale));
  FAUX_RETURN_IF_ERROR(ReadHosts(source, settings));
  FAUX_RETURN_IF_ERROR(ReadFaults(source, settings));
  FAUX_ASSIGN_OR_RETURN(settings.diagnostics, DiagnosticOptionsFrom(source));
  settings.run_folder = source(kRunFolderVariable).text;
  settings.fabric = source(kFabricVariable).text;
  return settings;
}

absl::StatusOr<Settings> SettingsFromEnvironment() { return SettingsFrom(FromProcessEnvironment); }

absl::StatusOr<int> ParseHostCount(const std::string& text) {
  return ParseCount(text, kMaxHosts, "hosts");
}

absl::StatusOr<int> ParseDeviceCount(const std::string& text) {
  return ParseCount(text, kMaxDevices, "devices");
}

absl::Status CheckDeviceName(const std::string& prefix) {
  return CheckName(prefix, kLongestPrefix);
}

}  // namespace fauxband::emu
