// Where datagrams go.

#pragma once

#include "emu/channel/device.h"
#include "emu/hca/address_handle.h"

namespace fauxband::emu {

// What a peer must know to reach a channel. Trivially copyable, so it can be sent to another
// process.
struct Endpoint {
  DeviceIndex device = kNoDevice;
  uint32_t qp_number = 0;
  uint32_t qkey = 0;
};

struct MulticastGroup {
  ibv_gid gid;
  // Unused on Ethernet.
  uint16_t lid = kFirstMulticastLid;
};

// An address handle with a QP number and a Q_Key. It must live until its sends have completed.
class Destination {
 public:
  struct Attributes {
    ibv_ah_attr path;
    // At the path's sgid_index. Zero if there is none.
    ibv_gid source_gid;
    uint32_t qp_number;
    uint32_t qkey;
  };

  // Without an endpoint it is a placeholder, which leads nowhere until it is modified.
  static absl::StatusOr<Destination> Create(const Device& device, const Endpoint& to = {});
  static absl::StatusOr<Destination> Create(const Device& device, const ibv_ah_attr& path,
                                            uint32_t qp_number, uint32_t qkey);
  static absl::StatusOr<Destination> ForGroup(const Device& device, const MulticastGroup& group,
                                              uint32_t qkey);

  Destination(Destination&&) = default;
  Destination& operator=(Destination&&) = default;

  // Without a path, keeps the one that it has. A failure changes nothing.
  absl::Status Modify(const std::optional<ibv_ah_attr>& path, uint32_t qp_number, uint32_t qkey);
  Attributes Query() const;
  // Such a Q_Key is never sent: the sending channel's own goes in its place.
  bool has_privileged_qkey() const { return qkey_ >> 31 != 0; }

 private:
  friend class Work;

  explicit Destination(Device device) : device_(std::move(device)) {}

  Device device_;
  std::shared_ptr<AddressHandle> handle_;
  uint32_t qp_number_ = 0;
  uint32_t qkey_ = 0;
};

}  // namespace fauxband::emu
