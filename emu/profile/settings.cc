#include "emu/profile/settings.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "emu/profile/load.h"

namespace fauxband::emu {
namespace {

// Leaves room for the number within the 64 bytes of a verbs device name.
constexpr size_t kLongestPrefix = 60;

absl::StatusOr<std::string> ParseDeviceName(const std::string& prefix) {
  FAUX_RETURN_IF_ERROR(CheckDeviceName(prefix));
  return prefix;
}

absl::StatusOr<bool> ParseSwitch(const std::string& text) {
  bool on = false;
  if (absl::SimpleAtob(text, &on)) return on;
  return ErrnoError(EINVAL, "expected 0 or 1, not \"%s\"", absl::CHexEscape(text));
}

template <typename T, typename Parse>
absl::Status ReadVariable(const char* variable, Parse parse, T& setting) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return absl::OkStatus();
  absl::StatusOr<T> value = parse(text);
  if (!value.ok()) {
    return ErrnoError(ErrnoOf(value.status()), "%s: %s", variable, value.status().message());
  }
  setting = *std::move(value);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Settings> SettingsFromEnvironment() {
  Settings settings;
  FAUX_RETURN_IF_ERROR(ReadVariable(kProfileVariable, LoadProfile, settings.profile));
  FAUX_RETURN_IF_ERROR(ReadVariable(kDevicesVariable, ParseDeviceCount, settings.devices));
  FAUX_RETURN_IF_ERROR(ReadVariable(kDeviceNameVariable, ParseDeviceName, settings.device_name));
  FAUX_RETURN_IF_ERROR(ReadVariable(kMemoryGuardVariable, ParseSwitch, settings.memory_guard));
  if (const char* fabric = std::getenv(kFabricVariable)) settings.fabric = fabric;
  return settings;
}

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
