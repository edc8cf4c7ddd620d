#include "emu/profile/settings.h"

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "base/text.h"
#include "emu/profile/load.h"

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

absl::Status ReadFaults(const SettingSource& source, Settings& settings) {
  constexpr size_t kMaxFileSize = 1 << 20;
  const std::vector<std::string> devices = DeviceNames(settings);
  const auto load = [&devices](const std::string& path) -> absl::StatusOr<std::vector<Rule>> {
    FAUX_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, kMaxFileSize));
    return ParseRuleFile(text, path, devices);
  };
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kFaultsVariable, load, settings.faults));
  std::vector<Rule> listed;
  FAUX_RETURN_IF_ERROR(ReadSetting(
      source, kFaultVariable,
      [&devices](const std::string& text) { return ParseRuleList(text, devices); }, listed));
  settings.faults.insert(settings.faults.end(), listed.begin(), listed.end());
  if (settings.faults.size() <= kMaxRules) return absl::OkStatus();
  return ErrnoError(E2BIG, "the limit is %d fault rules", kMaxRules);
}

}  // namespace

std::vector<std::string> DeviceNames(const Settings& settings) {
  std::vector<std::string> names;
  names.reserve(settings.devices);
  for (int index = 0; index < settings.devices; ++index) {
    names.push_back(absl::StrCat(settings.device_name, index));
  }
  return names;
}

uint64_t ChooseSeed() {
  const uint32_t seed = std::random_device()();
  Report(absl::StrFormat("random faults use seed %d; repeat them with --seed %d", seed, seed));
  return seed;
}

absl::StatusOr<Settings> SettingsFrom(const SettingSource& source) {
  Settings settings;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kProfileVariable, LoadProfile, settings.profile));
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kDevicesVariable, ParseDeviceCount, settings.devices));
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kDeviceNameVariable, ParseDeviceName, settings.device_name));
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kMemoryGuardVariable, ParseSwitch, settings.memory_guard));
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kSeedVariable, ParseSeed, settings.seed));
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, kTimeScaleVariable, ParseTimeScale, settings.time_scale));
  FAUX_RETURN_IF_ERROR(ReadFaults(source, settings));
  FAUX_ASSIGN_OR_RETURN(settings.diagnostics, DiagnosticOptionsFrom(source));
  settings.run_folder = source(kRunFolderVariable).text;
  settings.fabric = source(kFabricVariable).text;
  return settings;
}

absl::StatusOr<Settings> SettingsFromEnvironment() { return SettingsFrom(FromProcessEnvironment); }

absl::StatusOr<int> ParseDeviceCount(const std::string& text) {
  int count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= kMaxDevices) return count;
  return ErrnoError(EINVAL, "expected 1 to %d devices, not \"%s\"", kMaxDevices,
                    absl::CHexEscape(text));
}

absl::Status CheckDeviceName(const std::string& prefix) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  if (!prefix.empty() && prefix.size() <= kLongestPrefix && absl::ascii_isalpha(prefix[0]) &&
      std::ranges::all_of(prefix, is_allowed)) {
    return absl::OkStatus();
  }
  return ErrnoError(EINVAL,
                    "expected a letter and then letters, digits, _ or -, %d at most, not \"%s\"",
                    kLongestPrefix, absl::CHexEscape(prefix));
}

}  // namespace fauxband::emu
