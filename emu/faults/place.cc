#include "emu/faults/place.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/spelling.h"

namespace fauxband::emu {

bool Place::Contains(const Topology& topology, PortId port) const {
  if (IsRemote(port)) return is_everywhere();
  if (host.has_value() && HostOf(port) != *host) return false;
  if (port_number.has_value() && (port == kNoPort || PortNumberOf(port) != *port_number))
    return false;
  return device.empty() ||
         (topology.Has(port) && absl::EqualsIgnoreCase(topology.device(port).name, device));
}

absl::StatusOr<Place> ParsePlace(std::string& text, const Topology& topology) {
  std::vector<std::string> spellings;
  std::optional<Place> found;
  const auto offer = [&](const std::string& spelling, const Place& place) {
    spellings.push_back(spelling);
    if (found.has_value() || !absl::EqualsIgnoreCase(spelling, text)) return;
    found = place;
    text = spelling;
  };
  const std::vector<HostSpec>& hosts = topology.hosts();
  // Hosts first, which wins where a host and a device have one name.
  for (size_t host = 0; host < hosts.size(); ++host) offer(hosts[host].name, {host});
  for (const std::string& device : topology.DeviceNames()) offer(device, {.device = device});
  for (size_t host = 0; host < hosts.size() && absl::StrContains(text, '/'); ++host) {
    for (const DeviceSpec& device : hosts[host].devices) {
      offer(hosts[host].name + "/" + device.name, {host, device.name});
    }
  }
  if (found.has_value()) return *found;
  return ErrnoError(EINVAL, "\"%s\" is no host or device; the nearest is \"%s\"",
                    absl::CHexEscape(text), NearestWord(text, spellings));
}

absl::Status CheckExists(const Place& place, const Topology& topology) {
  if (place.is_everywhere()) return absl::OkStatus();
  for (size_t host = 0; host < topology.hosts().size(); ++host) {
    for (const PortId port : topology.PortsOf(host)) {
      if (place.Contains(topology, port)) return absl::OkStatus();
    }
  }
  return ErrnoError(EINVAL, "there is no %s%s%s", place.device.empty() ? "device" : place.device,
                    place.port_number ? absl::StrCat(" with a port ", *place.port_number) : "",
                    place.host ? " on " + topology.hosts()[*place.host].name : "");
}

}  // namespace fauxband::emu
