// An endpoint. Its life and its parameters are in endpoint.cc, its connections (the table EP-SM)
// in endpoint_connection.cc, and its posts in posts.h.

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "provider/core/dispatcher.h"
#include "provider/core/ep_config.h"
#include "provider/core/object.h"
#include "provider/core/peer.h"
#include "provider/core/sidr.h"
#include "provider/core/work_queues.h"

namespace fauxband::provider {

class Endpoint final : public Object, private Client {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_EP;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_EP;

  static DAT_RETURN Create(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                           DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                           const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result);
  static DAT_RETURN CreateWithSrq(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                  DAT_EP_HANDLE* result);
  // Null if the IA is at its limit.
  static Endpoint* Make(Ia& ia, const EpSpec& spec);
  Endpoint(Ia& ia, const EpSpec& spec);
  ~Endpoint() override;

  DAT_RETURN Free();
  DAT_RETURN Query(DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* result);
  DAT_RETURN Modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* changes);
  DAT_RETURN GetStatus(DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle, DAT_BOOLEAN* requests_idle);
  DAT_RETURN QueryReceives(DAT_COUNT* count, DAT_COUNT* span);
  DAT_RETURN SetWatermark(DAT_COUNT soft, DAT_COUNT hard);

  DAT_RETURN Connect(DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                     DAT_COUNT size, void* data, DAT_QOS qos, DAT_CONNECT_FLAGS flags);
  DAT_RETURN DupConnect(DAT_EP_HANDLE model, DAT_TIMEOUT timeout, DAT_COUNT size, void* data,
                        DAT_QOS qos);
  DAT_RETURN CommonConnect(DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout, DAT_COUNT size,
                           void* data);
  DAT_RETURN Disconnect(DAT_CLOSE_FLAGS flags);
  DAT_RETURN Reset();
  DAT_RETURN FreeSidrExchange(DAT_CONTEXT context);

  DAT_EP_STATE state() const { return state_; }
  // INVALID_STATE, with the subtype that names the present state.
  DAT_RETURN WrongState() const;
  const EpConfig& config() const { return config_; }
  bool is_datagram() const { return config_.is_datagram(); }
  WorkQueues& queues() { return queues_; }

  // What every request must pass: the state, the flags and room in the queue.
  DAT_RETURN AdmitRequest(DAT_COMPLETION_FLAGS flags, DAT_RETURN_SUBTYPE flags_position);

  // Service points and requests use this to move the endpoint among the unconnected, reserved,
  // passive and tentative states, which differ only in who holds it.
  void Hold(DAT_EP_STATE state, const Peer& peer = {}, DAT_PORT_QUAL local_qualifier = 0);
  // Takes `connection` if it succeeds.
  DAT_RETURN Accept(std::unique_ptr<transport::Connection>& connection, DAT_CONN_QUAL qualifier,
                    const ReceivedData& request_data, std::span<const std::byte> private_data);
  // Ends any connection, or attempt at one, as a failure.
  void Break();

 private:
  static DAT_RETURN CreateFrom(Ia& ia, const DAT_EP_PARAM& handles, const DAT_EP_ATTR* attributes,
                               int attributes_position, DAT_EP_HANDLE* result);

  bool IsModifiable(DAT_EP_PARAM_MASK mask) const;
  void ApplyInitialWatermarks();

  DAT_RETURN StartConnecting(const Peer& peer, DAT_TIMEOUT timeout,
                             std::span<const std::byte> private_data);
  // Calls `start` with an offer of this endpoint's QP, and undoes everything if that fails. A
  // datagram endpoint gets a new `sidr` for it.
  DAT_RETURN MakeOffer(std::span<const std::byte> private_data, SidrExchange*& sidr,
                       absl::FunctionRef<absl::Status(const transport::ConnectionOffer&)> start);
  bool is_connecting() const;
  bool is_connected() const;
  // The connection has ended, and the endpoint waits only for its last requests to complete.
  bool peer_has_left() const;
  void OnEvent(transport::Event& event) override;
  void OnDeadline() override;
  void OnEstablished();
  void OnResolved();
  void ReviewQueues();
  void Finish(DAT_EVENT_NUMBER reason);

  EpConfig config_;
  DAT_EP_STATE state_ = DAT_EP_STATE_UNCONNECTED;
  Peer peer_ = {};
  DAT_PORT_QUAL local_qualifier_ = 0;
  ReceivedData private_data_;

  // A connection must end before its QP does, so these come after the queues.
  WorkQueues queues_;
  std::optional<Dispatcher::Subscription> subscription_;
  std::unique_ptr<transport::Connection> connection_;
  // For a datagram endpoint, in place of the two above.
  std::map<transport::Tag, std::unique_ptr<SidrExchange>> sidr_exchanges_;
};

}  // namespace fauxband::provider
