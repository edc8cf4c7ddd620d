// Which hosts, devices, ports and addresses a fabric has. docs/hosts.md is the manual.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/socket_address.h"
#include "base/status.h"
#include "emu/profile/profile.h"
#include "emu/topology/addresses.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

struct DeviceSpec {
  std::string name;
  std::shared_ptr<const Profile> profile;
  // The IPv4 address of each port.
  std::vector<SocketAddress> addresses;
};

struct HostSpec {
  std::string name;
  std::vector<DeviceSpec> devices;
};

// What a host has unless a topology file says otherwise.
struct DeviceDefaults {
  int count;
  // Device N is named this, followed by N.
  std::string prefix;
  std::shared_ptr<const Profile> profile;
};

// One port each, at its default address.
std::vector<DeviceSpec> DefaultDevices(HostIndex host, const DeviceDefaults& defaults);

// A host's name, or a device's: a letter and then letters, digits, _ or -.
absl::Status CheckName(const std::string& name, size_t max_size);

// Never changes, and so is thread-safe.
class Topology {
 public:
  // Hosts host0 to hostN-1, all alike.
  static Topology Uniform(int hosts, const DeviceDefaults& defaults);
  // There is a host, each has a device, and no name or address is repeated.
  explicit Topology(std::vector<HostSpec> hosts);

  const std::vector<HostSpec>& hosts() const { return hosts_; }
  // If not, messages leave the host's name out.
  bool has_many_hosts() const { return hosts_.size() > 1; }
  bool Has(PortId port) const;
  // `port` must exist.
  const DeviceSpec& device(PortId port) const;
  std::vector<PortId> PortsOf(HostIndex host) const;
  // Each name once, of all hosts.
  std::vector<std::string> DeviceNames() const;

  // In any letter case. The error names the nearest.
  absl::StatusOr<HostIndex> FindHost(absl::string_view name) const;
  // As "host1 faux0". It need not exist, since a peer may have been given more devices.
  std::string NameOfDevice(PortId device_port) const;
  // The same, with " port 2" where the device has two.
  std::string NameOfPort(PortId port) const;

  SocketAddress AddressOf(PortId port) const;
  // By its link-local GID, or its IPv4 address as a GID. kNoPort if there is none.
  PortId FindPort(const ibv_gid& gid) const;

  // Whether both exist and have the same link layer and transport.
  bool AreLinked(PortId a, PortId b) const;
  // The port through which `host` reaches `destination`. kNoPort if it has none of that link layer.
  PortId ChooseSource(HostIndex host, PortId destination) const;

 private:
  std::vector<HostSpec> hosts_;
  std::map<uint32_t, PortId> by_ipv4_;
};

}  // namespace fauxband::emu
