#pragma once

#include <cstdint>
#include <memory>

#include "provider/transport/connection.h"
#include "provider/verbs/adapter.h"
#include "provider/verbs/cm_channel.h"

namespace fauxband::verbs {

// Listens on one port number in RDMA_PS_TCP, and also in RDMA_PS_UDP if the device has UD.
class Listener final : public transport::Listener, private CmHandler {
 public:
  static absl::StatusOr<std::unique_ptr<Listener>> Listen(Adapter& adapter, transport::Tag tag,
                                                          uint16_t port);

  uint16_t port() const override { return ntohs(rdma_get_src_port(reliable_.get())); }

 private:
  Listener(Adapter& adapter, transport::Tag tag) : adapter_(adapter), tag_(tag) {}

  absl::Status Open(uint16_t wanted_port);
  absl::StatusOr<UniqueCmId> ListenIn(rdma_port_space space, uint16_t wanted_port);

  void Handle(CmEvent event) override;
  void HandleDatagramRequest(UniqueCmId id, const transport::Bytes& message);

  Adapter& adapter_;
  transport::Tag tag_;
  UniqueCmId reliable_;
  UniqueCmId datagram_;
};

}  // namespace fauxband::verbs
