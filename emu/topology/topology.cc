#include "emu/topology/topology.h"

#include <algorithm>
#include <cassert>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/spelling.h"
#include "base/split_mix.h"

namespace fauxband::emu {
namespace {

// Keeps a message short, whatever the user typed.
std::string Shown(absl::string_view name) { return absl::CHexEscape(name.substr(0, 80)); }

}  // namespace

std::vector<DeviceSpec> DefaultDevices(HostIndex host, const DeviceDefaults& defaults) {
  std::vector<DeviceSpec> devices;
  devices.reserve(defaults.count);
  for (int index = 0; index < defaults.count; ++index) {
    devices.push_back({absl::StrCat(defaults.prefix, index),
                       defaults.profile,
                       {DefaultAddressOf(PortAt(host, index))}});
  }
  return devices;
}

absl::Status CheckName(const std::string& name, size_t max_size) {
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  if (!name.empty() && name.size() <= max_size && absl::ascii_isalpha(name[0]) &&
      std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return ErrnoError(EINVAL,
                    "expected a letter and then letters, digits, _ or -, %d at most, not \"%s\"",
                    max_size, Shown(name));
}

Topology Topology::Uniform(int hosts, const DeviceDefaults& defaults) {
  std::vector<HostSpec> specs;
  specs.reserve(hosts);
  for (int host = 0; host < hosts; ++host) {
    specs.push_back({absl::StrCat("host", host), DefaultDevices(host, defaults)});
  }
  return Topology(std::move(specs));
}

Topology::Topology(std::vector<HostSpec> hosts) : hosts_(std::move(hosts)) {
  assert(!hosts_.empty() && hosts_.size() <= kMaxHosts);
  for (size_t host = 0; host < hosts_.size(); ++host) {
    for (const PortId port : PortsOf(host)) {
      if (const std::optional<uint32_t> ipv4 = AddressOf(port).ipv4()) by_ipv4_[*ipv4] = port;
    }
  }
}

absl::StatusOr<Topology> Topology::WithWire(const WireSpec& wire) const {
  std::vector<HostSpec> hosts = hosts_;
  DeviceSpec& spec = hosts.front().devices.front();
  Profile profile = *spec.profile;
  if (profile.link_layer != LinkLayer::kEthernet || profile.is_iwarp()) {
    return ErrnoError(EINVAL, "%s has the profile %s, which is not RoCE; take one such as roce",
                      NameOfDevice(kWirePort), Shown(profile.name));
  }
  for (size_t host = 0; host < hosts_.size(); ++host) {
    for (const PortId port : PortsOf(host)) {
      if (port == kWirePort || !wire.subnet.Contains(AddressOf(port))) continue;
      return ErrnoError(
          EINVAL,
          "%s has the address %s, which is in %s too; narrow the prefix, or leave that device out",
          NameOfPort(port), AddressOf(port).ToString(), wire.subnet.ToString());
    }
  }
  profile.mtu = wire.mtu;
  // Only the address is reachable, so a program gets it at whichever index it would use on a card.
  for (GidKind& kind : profile.gid_table) {
    if (kind != GidKind::kEmpty) kind = GidKind::kIpv4V2;
  }
  spec.profile = std::make_shared<Profile>(std::move(profile));
  spec.addresses.front() = wire.subnet.address();
  Topology wired(std::move(hosts));
  wired.wire_ = wire;
  return wired;
}

bool Topology::Has(PortId port) const {
  if (HostOf(port) >= hosts_.size()) return false;
  const std::vector<DeviceSpec>& devices = hosts_[HostOf(port)].devices;
  const size_t index = DeviceIndexOf(port);
  return index < devices.size() && PortNumberOf(port) <= devices[index].addresses.size();
}

const DeviceSpec& Topology::device(PortId port) const {
  assert(Has(port));
  return hosts_[HostOf(port)].devices[DeviceIndexOf(port)];
}

std::vector<PortId> Topology::PortsOf(HostIndex host) const {
  std::vector<PortId> ports;
  for (int index = 0; index < std::ssize(hosts_[host].devices); ++index) {
    for (int number = 1; number <= std::ssize(hosts_[host].devices[index].addresses); ++number) {
      ports.push_back(PortAt(host, index, number));
    }
  }
  return ports;
}

std::vector<std::string> Topology::DeviceNames() const {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const HostSpec& host : hosts_) {
    for (const DeviceSpec& device : host.devices) {
      if (seen.insert(device.name).second) names.push_back(device.name);
    }
  }
  return names;
}

absl::StatusOr<HostIndex> Topology::FindHost(absl::string_view name) const {
  std::vector<std::string> names;
  for (const HostSpec& host : hosts_) {
    if (absl::EqualsIgnoreCase(host.name, name)) return names.size();
    names.push_back(host.name);
  }
  return ErrnoError(EINVAL, "\"%s\" is no host; the nearest is \"%s\"", Shown(name),
                    NearestWord(Shown(name), names));
}

std::string Topology::NameOfDevice(PortId device_port) const {
  if (IsRemote(device_port)) return AddressOf(device_port).ToString();
  if (!Has(device_port)) return absl::StrCat("the device with LID ", LidOf(device_port));
  const std::string& name = device(device_port).name;
  return has_many_hosts() ? absl::StrCat(hosts_[HostOf(device_port)].name, " ", name) : name;
}

std::string Topology::NameOfPort(PortId port) const {
  if (!Has(port) || device(port).addresses.size() == 1) return NameOfDevice(port);
  return absl::StrCat(NameOfDevice(port), " port ", PortNumberOf(port));
}

SocketAddress Topology::AddressOf(PortId port) const {
  if (port == kNoPort) return SocketAddress::Ipv4(INADDR_ANY);
  if (IsRemote(port)) return remote_ports_->AddressOf(port);
  return Has(port) ? device(port).addresses[PortNumberOf(port) - 1] : DefaultAddressOf(port);
}

// On the wire it follows from the address, so that no two machines have the same.
uint64_t Topology::GuidOf(PortId port) const {
  if (!IsOnWire(port) && !IsRemote(port)) return emu::GuidOf(port);
  const ibv_gid gid = GidOf(AddressOf(port));
  const uint64_t digest = Mix(Mix(gid.global.subnet_prefix) ^ gid.global.interface_id);
  // The 0xfffe in the middle stays, since a MAC address is the rest.
  return emu::GuidOf(kWirePort) ^ (digest & 0x00ffff'0000'ffffff);
}

PortId Topology::FindPort(const ibv_gid& gid) const {
  if (wire_.has_value()) {
    const SocketAddress address = AddressOfGid(gid);
    if (address.SameHost(wire_->subnet.address())) return kWirePort;
    if (wire_->subnet.Contains(address)) return remote_ports_->FindOrAdd(address);
  }
  const uint64_t interface_id = be64toh(gid.global.interface_id);
  if (IsIpv4Gid(gid)) {
    const auto found = by_ipv4_.find(static_cast<uint32_t>(interface_id));
    return found != by_ipv4_.end() ? found->second : kNoPort;
  }
  const PortId port = PortOfLid(interface_id - kGuidPrefix);
  return Has(port) && SameGid(gid, LinkLocalGidOf(port)) ? port : kNoPort;
}

bool Topology::AreLinked(PortId a, PortId b) const {
  if (IsRemote(a) || IsRemote(b)) return IsOnWire(a) || IsOnWire(b);
  return Has(a) && Has(b) && device(a).profile->link_layer == device(b).profile->link_layer &&
         device(a).profile->transport == device(b).profile->transport &&
         AddressOf(a).family() == AddressOf(b).family();
}

// As routes would have it: the port itself, or one in its /24 subnet, or the one on the same rail.
PortId Topology::ChooseSource(HostIndex host, PortId destination) const {
  const auto subnet = [this](PortId port) { return AddressOf(port).ipv4().value_or(0) >> 8; };
  const PortId best = std::ranges::max(PortsOf(host), {}, [&](PortId port) {
    return std::tuple(AreLinked(port, destination), port == destination,
                      subnet(port) == subnet(destination),
                      DeviceIndexOf(port) == DeviceIndexOf(destination),
                      PortNumberOf(port) == PortNumberOf(destination));
  });
  return AreLinked(best, destination) ? best : kNoPort;
}

}  // namespace fauxband::emu
