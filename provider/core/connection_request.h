// A connection request that waits for the consumer's answer. Destroying it first rejects it.

#pragma once

#include <memory>

#include "provider/core/object.h"
#include "provider/core/peer.h"
#include "provider/transport/connection.h"

namespace fauxband::provider {

class Endpoint;

struct Arrival {
  std::unique_ptr<transport::Connection> connection;
  bool is_datagram;
  uint8_t peer_responder_resources;
  uint8_t peer_initiator_depth;
  ReceivedData private_data;
};

class ConnectionRequest final : public Object {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_CR;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_CR;

  // `ep` is null, or held for this request in PAS or TEN.
  ConnectionRequest(Ia& ia, Arrival arrival, DAT_CONN_QUAL qualifier, Endpoint* ep);
  ~ConnectionRequest() override;

  DAT_RETURN Query(DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* result);
  DAT_RETURN Accept(DAT_EP_HANDLE ep, DAT_COUNT size, void* data)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Reject(DAT_COUNT size, void* data) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Handoff(DAT_CONN_QUAL qualifier) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

 private:
  Arrival arrival_;
  Peer peer_;
  const DAT_CONN_QUAL qualifier_;
  Endpoint* ep_;
};

}  // namespace fauxband::provider
