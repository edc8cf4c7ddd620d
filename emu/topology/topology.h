// Which hosts, devices, ports and addresses a fabric has. docs/hosts.md is the manual.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/socket_address.h"
#include "base/status.h"
#include "emu/profile/profile.h"
#include "emu/topology/addresses.h"
#include "emu/topology/remote_ports.h"
#include "emu/topology/wire_spec.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

struct DeviceSpec {
  std::string name;
  std::shared_ptr<const Profile> profile;
  // That of each port. Only the wire's can be IPv6.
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

// Thread-safe. Nothing changes but that remote ports get their ids.
class Topology {
 public:
  // Hosts host0 to hostN-1, all alike.
  static Topology Uniform(int hosts, const DeviceDefaults& defaults);
  // There is a host, each has a device, and no name or address is repeated.
  explicit Topology(std::vector<HostSpec> hosts);

  // The same, with kWirePort on a real network. Its device must be a RoCE one.
  absl::StatusOr<Topology> WithWire(const WireSpec& wire) const;
  const std::optional<WireSpec>& wire() const { return wire_; }
  bool IsOnWire(PortId port) const { return wire_.has_value() && port == kWirePort; }

  const std::vector<HostSpec>& hosts() const { return hosts_; }
  // If not, messages leave the host's name out.
  bool has_many_hosts() const { return hosts_.size() > 1; }
  // False for a remote port.
  bool Has(PortId port) const;
  // `port` must exist.
  const DeviceSpec& device(PortId port) const;
  std::vector<PortId> PortsOf(HostIndex host) const;
  // Each name once, of all hosts.
  std::vector<std::string> DeviceNames() const;

  // In any letter case. The error names the nearest.
  absl::StatusOr<HostIndex> FindHost(absl::string_view name) const;
  // As "host1 faux0". It need not exist, since a peer may have been given more devices. A remote
  // port goes by its address.
  std::string NameOfDevice(PortId device_port) const;
  // The same, with " port 2" where the device has two.
  std::string NameOfPort(PortId port) const;

  SocketAddress AddressOf(PortId port) const;
  // That of port 1 is also the device's node GUID.
  uint64_t GuidOf(PortId port) const;
  // The name of the network interface that an Ethernet port seems to be on.
  const char* InterfaceOf(PortId port) const {
    return IsOnWire(port) ? wire_->interface.c_str() : "lo";
  }
  // By its link-local GID, or its address as a GID. Any other address of the wire's subnet is a
  // remote port. kNoPort if there is none.
  PortId FindPort(const ibv_gid& gid) const;
  // Among those that FindPort has given out.
  PortId FindKnownRemotePort(const SocketAddress& address) const {
    return remote_ports_->Find(address);
  }

  // Whether both exist and have the same link layer and transport, or one is on the wire
  // and the other remote.
  bool AreLinked(PortId a, PortId b) const;
  // The port through which `host` reaches `destination`. kNoPort if it has none of that link layer.
  PortId ChooseSource(HostIndex host, PortId destination) const;

 private:
  std::vector<HostSpec> hosts_;
  std::map<uint32_t, PortId> by_ipv4_;
  std::optional<WireSpec> wire_;
  std::shared_ptr<RemotePorts> remote_ports_ = std::make_shared<RemotePorts>();
};

}  // namespace fauxband::emu
