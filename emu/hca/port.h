// A port of a device: its tables, and how paths name other ports.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "base/status.h"
#include "emu/profile/profile.h"
#include "emu/topology/topology.h"

namespace fauxband::emu {

class DevicePort {
 public:
  // Of one process.
  struct Counters {
    uint64_t bad_pkey = 0;
    uint64_t bad_qkey = 0;
    // Datagrams that found no receive.
    uint64_t no_receive = 0;
    uint64_t bad_checksum = 0;
    // UD and UC packets that it sent to a process which had long been stopped.
    uint64_t stopped_peer = 0;
    // Of QPs, without headers.
    uint64_t sent_packets = 0;
    uint64_t sent_bytes = 0;
    uint64_t received_packets = 0;
    uint64_t received_bytes = 0;
  };

  DevicePort(const Topology& topology, PortId id)
      : topology_(topology), profile_(*topology.device(id).profile), id_(id) {}

  PortId id() const { return id_; }
  // As verbs count them, from 1.
  uint8_t number() const { return PortNumberOf(id_); }
  SocketAddress address() const { return topology_.AddressOf(id_); }
  uint64_t guid() const { return topology_.GuidOf(id_); }
  // The network interface that it seems to be on, if it is an Ethernet port.
  const char* interface() const { return topology_.InterfaceOf(id_); }
  const Profile& profile() const { return profile_; }
  const Limits& limits() const { return profile_.limits; }
  bool is_ethernet() const { return profile_.link_layer == LinkLayer::kEthernet; }
  ibv_mtu mtu() const;
  ibv_port_attr attributes() const;
  bool is_up() const { return up_; }
  void set_up(bool up) { up_ = up; }
  // Whether the IPv4 address has left its places in the GID table for the first behind them.
  bool has_moved_gids() const { return has_moved_gids_; }
  void set_moved_gids(bool moved) { has_moved_gids_ = moved; }
  Counters& counters() { return *counters_; }
  // From now on it counts in `counters`, which others can read.
  void CountIn(std::shared_ptr<Counters> counters) { counters_ = std::move(counters); }
  void CountReceived(uint32_t packets, uint32_t bytes) {
    counters_->received_packets += packets;
    counters_->received_bytes += bytes;
  }
  void CountSent(uint32_t packets, uint32_t bytes) {
    counters_->sent_packets += packets;
    counters_->sent_bytes += bytes;
  }

  // Nothing for an entry that is empty or past the end. RoCE has the profile's table, and the
  // others one GID.
  std::optional<ibv_gid> Gid(uint32_t index) const;
  ibv_gid_type GidType(uint32_t index) const;
  // The entry that rdma_cm would choose for a peer of that family, or else the best of the other.
  uint8_t ChooseGid(bool for_ipv4) const;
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
  // What ConnectX puts in the `sl` of a completion on RoCE, and UCX relies on.
  static uint8_t PacketType(const ibv_grh& header);
  // The path back to the sender of a datagram. `received` is the first 40 bytes of its receive.
  absl::StatusOr<ibv_ah_attr> ReplyPath(const ibv_wc& completion, const ibv_grh* received) const;

 private:
  bool is_roce() const { return is_ethernet() && !profile_.is_iwarp(); }
  GidKind KindAt(uint32_t index, bool moved) const;
  ibv_gid GidOfKind(GidKind kind) const;
  std::optional<uint8_t> FindGid(GidKind kind) const;

  const Topology& topology_;
  const Profile& profile_;
  PortId id_;
  bool up_ = true;
  bool has_moved_gids_ = false;
  std::shared_ptr<Counters> counters_ = std::make_shared<Counters>();
};

}  // namespace fauxband::emu
