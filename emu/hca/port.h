// A device's one port: its tables, and how paths name other ports.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "base/status.h"
#include "emu/profile/profile.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

class DevicePort {
 public:
  struct Counters {
    uint32_t bad_pkey = 0;
    uint32_t bad_qkey = 0;
    // Datagrams that found no receive.
    uint32_t no_receive = 0;
    uint32_t bad_checksum = 0;
  };

  DevicePort(const Profile& profile, DeviceIndex device, int device_count)
      : profile_(profile), device_(device), device_count_(device_count) {}

  bool is_ethernet() const { return profile_.link_layer == LinkLayer::kEthernet; }
  ibv_mtu mtu() const;
  ibv_port_attr attributes() const;
  bool is_up() const { return up_; }
  void set_up(bool up) { up_ = up; }
  Counters& counters() { return counters_; }

  // Nothing for an entry that is empty or past the end. InfiniBand has one GID. RoCE has a
  // link-local one and then the device's IPv4 address, both RoCE v2.
  std::optional<ibv_gid> Gid(uint32_t index) const;
  // Entry 0 is the default partition's full key and entry 1 its limited one. Each further entry N
  // is a full member of partition N.
  static uint16_t Pkey(uint16_t index);
  static bool PkeysMatch(uint16_t a, uint16_t b);

  // Checks the near end of a path. Whether anything is at its far end shows only in use (QP-8).
  absl::Status CheckPath(const ibv_ah_attr& path) const;
  // The device at the far end, or kNoDevice.
  DeviceIndex Route(const ibv_ah_attr& path) const;
  // The path that a connection manager would resolve.
  ibv_ah_attr PathTo(DeviceIndex device) const;

  // The routing header of a datagram sent along `path`, which must be global.
  ibv_grh RoutingHeader(const ibv_ah_attr& path, uint32_t payload_size) const;
  // That header as a receive shows it: RoCE v2 over IPv4 has an IPv4 header in its last 20 bytes.
  ibv_grh AsReceived(const ibv_grh& header) const;
  // The path back to the sender of a datagram. `received` is the first 40 bytes of its receive.
  absl::StatusOr<ibv_ah_attr> ReplyPath(const ibv_wc& completion, const ibv_grh* received) const;

 private:
  const Profile& profile_;
  DeviceIndex device_;
  int device_count_;
  bool up_ = true;
  Counters counters_;
};

}  // namespace fauxband::emu
