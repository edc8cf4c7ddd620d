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
                           const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  static DAT_RETURN CreateWithSrq(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                  DAT_EP_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Null if the IA is at its limit.
  static Endpoint* Make(Ia& ia, const EpSpec& spec) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Endpoint(Ia& ia, const EpSpec& spec);
  ~Endpoint() override;

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* changes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN GetStatus(DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle, DAT_BOOLEAN* requests_idle)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN QueryReceives(DAT_COUNT* count, DAT_COUNT* span)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN SetWatermark(DAT_COUNT soft, DAT_COUNT hard)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  DAT_RETURN Connect(DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                     DAT_COUNT size, void* data, DAT_QOS qos, DAT_CONNECT_FLAGS flags)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN DupConnect(DAT_EP_HANDLE model, DAT_TIMEOUT timeout, DAT_COUNT size, void* data,
                        DAT_QOS qos) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN CommonConnect(DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout, DAT_COUNT size,
                           void* data) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Disconnect(DAT_CLOSE_FLAGS flags) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Reset() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN FreeSidrExchange(DAT_CONTEXT context) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  DAT_EP_STATE state() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { return state_; }
  // INVALID_STATE, with the subtype that names the present state.
  DAT_RETURN WrongState() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  const EpConfig& config() const { return config_; }
  bool is_datagram() const { return config_.is_datagram(); }
  WorkQueues& queues() { return queues_; }

  // What every request must pass: the state, the flags and room in the queue.
  DAT_RETURN AdmitRequest(DAT_COMPLETION_FLAGS flags, DAT_RETURN_SUBTYPE flags_position)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  // Service points and requests use this to move the endpoint among the unconnected, reserved,
  // passive and tentative states, which differ only in who holds it.
  void Hold(DAT_EP_STATE state, const Peer& peer = {}, DAT_PORT_QUAL local_qualifier = 0)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Takes `connection` if it succeeds.
  DAT_RETURN Accept(std::unique_ptr<transport::Connection>& connection, DAT_CONN_QUAL qualifier,
                    const ReceivedData& request_data, std::span<const std::byte> private_data)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Ends any connection, or attempt at one, as a failure.
  void Break() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

 private:
  static DAT_RETURN CreateFrom(Ia& ia, const DAT_EP_PARAM& handles, const DAT_EP_ATTR* attributes,
                               int attributes_position, DAT_EP_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  bool IsModifiable(DAT_EP_PARAM_MASK mask) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void ApplyInitialWatermarks() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  DAT_RETURN StartConnecting(const Peer& peer, DAT_TIMEOUT timeout,
                             std::span<const std::byte> private_data)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Calls `start` with an offer of this endpoint's QP, and undoes everything if that fails. A
  // datagram endpoint gets a new `sidr` for it.
  DAT_RETURN MakeOffer(std::span<const std::byte> private_data, SidrExchange*& sidr,
                       absl::FunctionRef<absl::Status(const transport::ConnectionOffer&)> start)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  bool is_connecting() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  bool is_connected() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // The connection has ended, and the endpoint waits only for its last requests to complete.
  bool peer_has_left() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnEvent(transport::Event& event) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnDeadline() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnEstablished() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnResolved() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void ReviewQueues() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Finish(DAT_EVENT_NUMBER reason) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  EpConfig config_;
  DAT_EP_STATE state_ ABSL_GUARDED_BY(kProviderLock) = DAT_EP_STATE_UNCONNECTED;
  Peer peer_ = {};
  DAT_PORT_QUAL local_qualifier_ = 0;
  ReceivedData private_data_;

  // A connection must end before its QP does, so these come after the queues.
  WorkQueues queues_;
  std::optional<Dispatcher::Subscription> subscription_;
  std::unique_ptr<transport::Connection> connection_ ABSL_GUARDED_BY(kProviderLock);
  // For a datagram endpoint, in place of the two above.
  std::map<transport::Tag, std::unique_ptr<SidrExchange>> sidr_exchanges_
      ABSL_GUARDED_BY(kProviderLock);
};

}  // namespace fauxband::provider
