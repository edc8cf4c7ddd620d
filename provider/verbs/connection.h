#pragma once

#include <memory>

#include "provider/transport/connection.h"
#include "provider/transport/private_data.h"
#include "provider/verbs/adapter.h"
#include "provider/verbs/cm_channel.h"
#include "provider/verbs/queue_pair.h"

namespace fauxband::verbs {

// One rdma_cm id, from either side.
class Connection final : public transport::Connection, private CmHandler {
 public:
  static absl::StatusOr<std::unique_ptr<Connection>> Connect(
      Adapter& adapter, const SocketAddress& remote, const transport::ConnectionOffer& offer);

  // Takes the id of a reliable request from a peer that can have this many reads under way.
  Connection(Adapter& adapter, UniqueCmId id, uint8_t peer_responder_resources,
             uint8_t peer_initiator_depth);
  // Takes the id of a datagram request.
  Connection(Adapter& adapter, UniqueCmId id, const transport::DatagramPeer& sender);
  ~Connection() override;

  SocketAddress local_address() const override { return local_; }
  SocketAddress remote_address() const override { return remote_; }
  absl::Status Accept(const transport::ConnectionOffer& offer) override;
  void Reject(std::span<const std::byte> private_data) override;
  // Resolving an address is the only step that shows a host to be there.
  bool host_answered() const override { return state_ != State::kResolvingAddress; }
  // Does nothing, because rdma_disconnect cannot tell the peer a reason.
  void MarkBroken() override {}

 private:
  using Kind = transport::Event::Kind;

  enum class State {
    kResolvingAddress,
    kResolvingRoute,
    kRequesting,
    kUndecided,  // A request that the core has yet to answer.
    kAccepting,
    kConnected,
    kOver,
  };

  Connection(Adapter& adapter, UniqueCmId id, State state);

  absl::Status Take(const transport::ConnectionOffer& offer);
  void LimitReads(uint8_t in, uint8_t out);
  rdma_conn_param Parameters(std::span<const std::byte> private_data) const;

  void Handle(CmEvent event) override;
  void HandleAsRequester(CmEvent event);
  void HandleAsAcceptor(const CmEvent& event);
  void HandleWhileConnected(const CmEvent& event);

  void ResolveRoute();
  void Request();
  void Confirm(CmEvent response);
  void Establish(transport::Bytes private_data);
  void FinishSidr(const transport::DatagramPeer& peer, transport::Bytes private_data);
  void End(Kind kind, transport::Bytes private_data = {});
  void Fail(const absl::Status& cause);

  Adapter& adapter_;
  UniqueCmId id_;
  State state_;
  SocketAddress local_;
  SocketAddress remote_;
  // Only ever lowered: by the device's limits, the offer and the peer.
  ConnectionTerms terms_;

  // From the offer.
  transport::Tag tag_ = 0;
  QueuePair* qp_ = nullptr;
  transport::Bytes private_data_;

  int route_attempts_ = 0;
  transport::DatagramPeer sender_ = {};
};

}  // namespace fauxband::verbs
