// One side of one connection, or of one SIDR exchange.
//
// On InfiniBand and RoCE a connection never changes a QP of its own accord. Its owner calls
// Activate, or applies AttributesFor itself, and moves the QP to ERR when it disconnects. On iWARP
// the connection does all that, and ends when its QP stops.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/socket_address.h"
#include "base/status.h"
#include "emu/hca/interceptor.h"
#include "emu/hca/qp_states.h"
#include "emu/hca/queue_pair.h"
#include "emu/wire/cm_message.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

class Adapter;
class Connection;
class ConnectionManager;
class DevicePort;

// Withdraws, refuses or disconnects, as the state requires. The manager keeps the connection for
// as long as the peer may still need an answer.
struct ReleaseConnection {
  void operator()(Connection* connection) const;
};
using ConnectionPtr = std::unique_ptr<Connection, ReleaseConnection>;

struct CmEvent {
  enum class Kind : uint8_t {
    kRequest,  // To a listener.
    kReply,    // The requester must now activate its QP and call Establish.
    kEstablished,
    kRejected,
    kUnreachable,
    kDisconnected,
    kTimewaitExit,  // Only after ReportTimewaitExit.
    kForced,        // By a fault rule. The connection itself is as it was.
  };

  Kind kind;
  RejectReason reason = RejectReason::kNone;
  // kRejected: no consumer called Reject. kDisconnected: the peer failed, or its process ended.
  bool abnormal = false;
  // kDisconnected: our DREQ got no answer.
  bool has_timed_out = false;
  // kEstablished: the RTU was lost, and a DREQ shows that it was sent. Linux has no such event.
  bool is_implied = false;
  ForcedCmEvent forced;
  std::vector<std::byte> private_data;
  // For kRequest. Dropping it refuses the request, and is safe within the handler.
  ConnectionPtr request;
};

// Runs in the middle of the emulator's work, so it must only take note.
using CmHandler = std::function<void(CmEvent)>;

// What has a connection manager's ids to itself: a host, or an address on the wire.
using Machine = uint16_t;
constexpr Machine MachineOf(PortId port) { return IsRemote(port) ? port : HostOf(port); }

struct Route {
  PortSpace space;
  SocketAddress local;
  SocketAddress remote;
  PortId local_port;
  // kNoPort makes the peer silent.
  PortId remote_port;
};

class Connection final : private Timer, private QueuePair::Stream {
 public:
  ~Connection() override = default;

  const Route& route() const { return route_; }
  Adapter& adapter() const;
  DevicePort& port() const;
  bool is_iwarp() const;
  bool is_remote() const { return IsRemote(route_.remote_port); }
  uint32_t qp_number() const { return params_.qp_number; }
  // Known from kRequest or kReply on; for SIDR, from kRequest or kEstablished on.
  const ConnParams& peer_params() const { return peer_params_; }
  const ConnParams& params() const { return params_; }
  bool peer_has_answered() const { return peer_id_ != 0; }
  // A request's events are lost until this is called.
  void set_handler(CmHandler handler) { handler_ = std::move(handler); }
  void ReportTimewaitExit() { reports_timewait_exit_ = true; }

  // What takes the QP to INIT, RTR or RTS. ECONNRESET once the connection, or the attempt, has
  // ended.
  absl::StatusOr<QpChange> AttributesFor(ibv_qp_state state) const;
  // Takes `qp` from INIT to RTS. `rnr_retry` overrides what the peer asked for.
  absl::Status Activate(QueuePair& qp, std::optional<uint8_t> rnr_retry = std::nullopt) const;

  // For a request. Until SetParams is called, the parameters mirror the requester's. Once the
  // request has been withdrawn, Accept is ECONNRESET.
  absl::Status SetParams(const ConnParams& params);
  absl::Status Accept(std::span<const std::byte> private_data);
  // Also for a reply, and to take back our own request or reply.
  absl::Status Reject(std::span<const std::byte> private_data,
                      RejectReason reason = RejectReason::kConsumer);

  absl::Status Establish();
  // For the side that accepted, when data arrives before the RTU. kEstablished follows.
  // EISCONN if it has been delivered already.
  absl::Status AssumeEstablished();

  // CM-5: sends a DREQ, or answers the peer's. kDisconnected follows, unless it has been delivered
  // already. EINVAL, with nothing sent, unless the connection was established.
  absl::Status Disconnect();
  // Makes the coming disconnect abnormal.
  void MarkBroken() { broken_ = true; }
  void Force(const ForcedCmEvent& event) {
    Notify({.kind = CmEvent::Kind::kForced, .forced = event});
  }

 private:
  friend class ConnectionManager;
  friend struct ReleaseConnection;

  // In the order of a life.
  enum class State : uint8_t {
    kReqSent,
    kAwaitingListener,  // CM-6
    kRepReceived,
    kReqReceived,
    kRepSent,
    kEstablished,
    kDreqSent,
    kDreqReceived,
    kTimewait,
    kDisconnected,
    kClosed,  // By a REJ, or without ever having been established.
  };

  Connection(ConnectionManager& manager, uint32_t id, const Route& route);

  void StartAsRequester(const ConnParams& params, std::span<const std::byte> private_data,
                        size_t field_size);
  void StartAsResponder(uint32_t requester_qp, const Message& request);
  void SendReq();
  bool HasPeer(Machine machine, uint32_t management_qp) const {
    return MachineOf(route_.remote_port) == machine && peer_qp_ == management_qp;
  }

  void Receive(const Message& message);
  void OnMra(const Message& mra);
  void OnRep(const Message& reply);
  void ConfirmIwarpReply(const Message& reply);
  void OnRej(const Message& reject);
  void OnDreq(const Message& request);
  void OnPeerLost();
  void EndWithDisconnect(CmEvent event);
  void ExplainRefusal(const Message& reject) const;
  void Explain(absl::string_view outcome) const;
  // By outages: whether our messages cannot reach the peer, or its cannot reach us.
  bool IsCutOutbound() const;
  bool IsCutInbound() const;
  bool HasPeerCrashed() const;
  void OnTimer() override;
  void Release();

  // In connection_iwarp.cc.
  QueuePair* FindOwnQp() const;
  void HoldQp();
  absl::Status StartQp();
  void LetGoOfQp();
  void OnQpStopped(bool has_failed) override;

  // In connection_wire.cc.
  void PrepareForDeath() const;
  bool RefuseIfMtuIsTooLarge(const Message& request);

  void BecomeEstablished(std::optional<CmEvent> event);
  bool is_sidr() const { return route_.space == PortSpace::kDatagram; }
  bool has_ended() const { return state_ > State::kDreqReceived; }
  bool is_only_lingering() const { return released_ && has_ended(); }
  Message Compose(Message::Kind kind, std::span<const std::byte> private_data = {},
                  size_t field_size = 0) const;
  Message ComposeRefusal(RejectReason reason) const;
  void Refuse(RejectReason reason);
  void Send(const Message& message);
  void SendUntilAnswered(const Message& message, State state);
  void Resend();
  void LearnPeer(const Message& message);
  void Enter(State state);
  void Notify(CmEvent event);

  ConnectionManager& manager_;
  const uint32_t id_;
  const Route route_;
  const Time created_;
  CmHandler handler_;
  State state_ = State::kClosed;
  bool is_requester_ = false;
  bool released_ = false;
  bool broken_ = false;
  bool reports_timewait_exit_ = false;
  // The REQ found no listener, and is being repeated under CM-6.
  bool in_grace_ = false;

  ConnParams params_;
  uint32_t psn_;
  ibv_mtu mtu_;

  // The peer's Link::ManagementQp.
  uint32_t peer_qp_ = 0;
  uint32_t peer_id_ = 0;
  ConnParams peer_params_;
  uint32_t peer_psn_ = 0;
  // That of its last REQ or DREQ.
  uint64_t peer_transaction_id_ = 0;

  // What a timeout, or the peer's repeat of its own last message, sends again.
  Message last_sent_ = {};
  int retries_ = 0;
  bool has_mra_ = false;
  Time grace_end_ = {};
};

std::vector<std::byte> PrivateDataOf(const Message& message);
absl::Status CheckConnParams(const Adapter& adapter, const ConnParams& params);
// How much private data the receiver gets, where InfiniBand has a field of `field_size` (CM-2).
absl::StatusOr<size_t> FitPrivateData(const Adapter& adapter,
                                      std::span<const std::byte> private_data, size_t field_size);
// EINVAL unless the QP can take an iWARP connection.
absl::Status CheckIdleQp(Adapter& adapter, uint32_t qp_number);

}  // namespace fauxband::emu
