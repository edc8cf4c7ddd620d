#include "emu/profile/devinfo.h"

#include <algorithm>
#include <functional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace fauxband::emu {
namespace {

constexpr size_t kMostListings = 1024;

bool IsVerbose(const DevinfoDevice& device) { return device.fields.contains("max_qp"); }

std::string GuidIn(const DevinfoDevice& device) {
  const auto guid = device.fields.find("node_guid");
  return guid != device.fields.end() ? guid->second.text : "";
}

// Two verbose listings of the same port are of two hosts, whose GUIDs may have been blanked.
bool IsSameDevice(const DevinfoDevice& a, const DevinfoDevice& b) {
  const auto is_also_in_b = [&b](const auto& port) { return b.ports.contains(port.first); };
  return GuidIn(a) == GuidIn(b) &&
         !(IsVerbose(a) && IsVerbose(b) && std::ranges::any_of(a.ports, is_also_in_b));
}

void Absorb(DevinfoDevice& device, DevinfoDevice other) {
  if (IsVerbose(other)) std::swap(device, other);
  device.fields.merge(other.fields);
  for (auto& [number, fields] : other.ports) device.ports[number].merge(fields);
}

std::vector<DevinfoDevice> Merge(std::vector<DevinfoDevice> listings) {
  std::vector<DevinfoDevice> devices;
  for (DevinfoDevice& listing : listings) {
    const auto same = std::ranges::find_if(devices, [&](const DevinfoDevice& known) {
      return known.name == listing.name && IsSameDevice(known, listing);
    });
    if (same != devices.end()) {
      Absorb(*same, std::move(listing));
    } else {
      devices.push_back(std::move(listing));
    }
  }
  // Beside a verbose listing, a short one is no choice.
  if (std::ranges::any_of(devices, IsVerbose)) std::erase_if(devices, std::not_fn(IsVerbose));
  std::map<std::string, int> counts;
  for (DevinfoDevice& device : devices) {
    const int count = ++counts[device.name];
    device.choice = count > 1 ? absl::StrCat(device.name, "#", count) : device.name;
  }
  return devices;
}

}  // namespace

absl::StatusOr<std::vector<DevinfoDevice>> ParseDevinfo(absl::string_view text,
                                                        const std::string& path) {
  FAUX_RETURN_IF_ERROR(CheckIsText(text, path));
  // No-break spaces come from mail and web pages.
  const std::string clean = absl::StrReplaceAll(text, {{"\xc2\xa0", " "}});
  std::vector<DevinfoDevice> devices;
  DevinfoFields* fields = nullptr;
  int number = 0;
  for (absl::string_view line : SplitLines(clean)) {
    ++number;
    line.remove_prefix(std::min(line.find_first_not_of("> \t"), line.size()));
    // A line without a colon, such as a flag, is a name with no value.
    const size_t colon = std::min(line.find(':'), line.size());
    // "GID[  0]" becomes "GID[0]".
    const std::string name = absl::StrReplaceAll(line.substr(0, colon), {{" ", ""}, {"\t", ""}});
    const std::string value(absl::StripAsciiWhitespace(absl::ClippedSubstr(line, colon + 1)));
    if (name == "hca_id" && colon < line.size()) {
      if (value.empty() || !std::ranges::all_of(value, absl::ascii_isgraph)) {
        return ErrnoError(EINVAL, "%s:%d: hca_id: expected a device name", path, number);
      }
      if (devices.size() == kMostListings)
        return ErrnoError(E2BIG, "%s:%d: the limit is %d listings", path, number, kMostListings);
      fields = &devices.emplace_back(DevinfoDevice{.name = value, .line = number}).fields;
    } else if (fields != nullptr && name == "port" && colon < line.size()) {
      int port = 0;
      if (!absl::SimpleAtoi(value, &port)) {
        return ErrnoError(EINVAL, "%s:%d: port: expected a number", path, number);
      }
      fields = &devices.back().ports[port];
    } else if (fields != nullptr) {
      // Later blocks of capabilities reuse names such as max_sge. The first is the device's own.
      fields->try_emplace(name, DevinfoValue{value, number});
    }
  }
  if (devices.empty()) {
    return ErrnoError(EINVAL, "%s: no hca_id line; expected the output of ibv_devinfo -v", path);
  }
  return Merge(std::move(devices));
}

}  // namespace fauxband::emu
