// A port of a device: its tables, and how paths name other ports.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "base/status.h"
#include "emu/profile/profile.h"
#include "emu/topology/topology.h"

namespace fauxband::emu {

class DevicePort {
 public:
  struct Counters {
    uint32_t bad_pkey = 0;
    uint32_t bad_qkey = 0;
    // Datagrams that found no receive.
    uint32_t no_receive = 0;
    uint32_t bad_checksum = 0;
    // UD and UC packets that it sent to a process which had long been stopped.
    uint32_t stopped_peer = 0;
  };

  DevicePort(const Topology& topology, PortId id)
      : topology_(topology), profile_(*topology.device(id).profile), id_(id) {}

  PortId id() const { return id_; }
  // As verbs count them, from 1.
  uint8_t number() const { return PortNumberOf(id_); }
  SocketAddress address() const { return topology_.AddressOf(id_); }
  const Limits& limits() const { return profile_.limits; }
  bool is_ethernet() const { return profile_.link_layer == LinkLayer::kEthernet; }
  ibv_mtu mtu() const;
  ibv_port_attr attributes() const;
  bool is_up() const { return up_; }
  void set_up(bool up) { up_ = up; }
  Counters& counters() { return counters_; }

  // Nothing for an entry that is empty or past the end. InfiniBand has one GID. RoCE has a
  // link-local one and then the port's IPv4 address, both RoCE v2.
  std::optional<ibv_gid> Gid(uint32_t index) const;
  // Entry 0 is the default partition's full key and entry 1 its limited one. Each further entry N
  // is a full member of partition N.
  static uint16_t Pkey(uint16_t index);
  static bool PkeysMatch(uint16_t a, uint16_t b);

  // For Adapter::CheckPath.
  absl::Status CheckPath(const ibv_ah_attr& path) const;
  // The port at the far end, or kNoPort.
  PortId Route(const ibv_ah_attr& path) const;
  // The path that a connection manager would resolve.
  ibv_ah_attr PathTo(PortId destination) const;

  // The routing header of a datagram sent along `path`, which must be global.
  ibv_grh RoutingHeader(const ibv_ah_attr& path, uint32_t payload_size) const;
  // That header as a receive shows it: RoCE v2 over IPv4 has an IPv4 header in its last 20 bytes.
  ibv_grh AsReceived(const ibv_grh& header) const;
  // The path back to the sender of a datagram. `received` is the first 40 bytes of its receive.
  absl::StatusOr<ibv_ah_attr> ReplyPath(const ibv_wc& completion, const ibv_grh* received) const;

 private:
  const Topology& topology_;
  const Profile& profile_;
  PortId id_;
  bool up_ = true;
  Counters counters_;
};

}  // namespace fauxband::emu
