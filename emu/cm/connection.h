// One side of one connection, or of one SIDR exchange.
//
// A connection never changes a QP of its own accord. Its owner calls Activate, or applies
// AttributesFor itself, and moves the QP to ERR when it disconnects.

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
#include "emu/hca/qp_states.h"
#include "emu/wire/cm_message.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

class Adapter;
class Connection;
class ConnectionManager;
class DevicePort;
class QueuePair;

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
  };

  Kind kind;
  RejectReason reason = RejectReason::kNone;
  // kRejected: no consumer called Reject. kDisconnected: the peer failed, or its process ended.
  bool abnormal = false;
  std::vector<std::byte> private_data;
  // For kRequest. Dropping it refuses the request, and is safe within the handler.
  ConnectionPtr request;
};

// Runs in the middle of the emulator's work, so it must only take note.
using CmHandler = std::function<void(CmEvent)>;

struct Route {
  PortSpace space;
  SocketAddress local;
  SocketAddress remote;
  PortId local_port;
  // kNoPort makes the peer silent.
  PortId remote_port;
};

class Connection : private Timer {
 public:
  ~Connection() override = default;

  const Route& route() const { return route_; }
  Adapter& adapter() const;
  DevicePort& port() const;
  // Known from kRequest or kReply on; for SIDR, from kRequest or kEstablished on.
  const ConnParams& peer_params() const { return peer_params_; }
  bool peer_has_answered() const { return peer_id_ != 0; }
  // A request's events are lost until this is called.
  void set_handler(CmHandler handler) { handler_ = std::move(handler); }

  // What takes the QP to INIT, RTR or RTS.
  absl::StatusOr<QpChange> AttributesFor(ibv_qp_state state) const;
  // Takes `qp` from INIT to RTS. `rnr_retry` overrides what the peer asked for.
  absl::Status Activate(QueuePair& qp, std::optional<uint8_t> rnr_retry = std::nullopt) const;

  // For a request. Until SetParams is called, the parameters mirror the requester's. Once the
  // request has been withdrawn, Accept is ECONNRESET.
  absl::Status SetParams(const ConnParams& params);
  absl::Status Accept(std::span<const std::byte> private_data);
  // Also for a reply.
  absl::Status Reject(std::span<const std::byte> private_data);

  absl::Status Establish();
  // For the side that accepted, when data arrives before the RTU. kEstablished follows.
  // EISCONN if it has been delivered already.
  absl::Status AssumeEstablished();

  // kDisconnected follows, unless it has been delivered already.
  absl::Status Disconnect();
  // Makes the coming disconnect abnormal.
  void MarkBroken() { broken_ = true; }

 private:
  friend class ConnectionManager;
  friend struct ReleaseConnection;

  enum class State : uint8_t {
    kReqSent,
    kAwaitingListener,  // CM-6
    kRepReceived,
    kReqReceived,
    kRepSent,
    kEstablished,
    kDreqSent,
    kDisconnected,
    kClosed,  // Without ever having been established.
  };

  Connection(ConnectionManager& manager, uint32_t id, const Route& route);

  void StartAsRequester(const ConnParams& params, std::span<const std::byte> private_data,
                        size_t field_size);
  void StartAsResponder(uint32_t requester_qp, const Message& request);
  void SendReq();
  bool HasPeer(HostIndex host, uint32_t management_qp) const {
    return HostOf(route_.remote_port) == host && peer_qp_ == management_qp;
  }

  void Receive(const Message& message);
  void OnMra(const Message& mra);
  void OnRep(const Message& reply);
  void OnRej(const Message& reject);
  void OnDreq(const Message& request);
  void OnPeerLost();
  // By outages: whether our messages cannot reach the peer, or its cannot reach us.
  bool IsCutOutbound() const;
  bool IsCutInbound() const;
  bool HasPeerCrashed() const;
  void OnTimer() override;
  void Release();

  bool is_sidr() const { return route_.space == PortSpace::kDatagram; }
  Message Compose(Message::Kind kind, std::span<const std::byte> private_data = {},
                  size_t field_size = 0) const;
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

  // What a timeout, or the peer's repeat of its own last message, sends again.
  Message last_sent_ = {};
  int retries_ = 0;
  bool has_mra_ = false;
  Time grace_end_ = {};
};

std::vector<std::byte> PrivateDataOf(const Message& message);
absl::Status CheckConnParams(const Adapter& adapter, const ConnParams& params);
absl::Status CheckPrivateData(std::span<const std::byte> private_data, size_t field_size);

}  // namespace fauxband::emu
