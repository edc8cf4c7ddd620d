#include "base/explain.h"
#include "provider/core/endpoint.h"
#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

using Kind = transport::Event::Kind;

// An adapter may flush work before it says whether the peer left or something failed. If it has
// said nothing by then, the connection counts as broken.
constexpr DAT_TIMEOUT kWaitForCause = 1'000'000;
// A disconnect travels apart from the data, and can overtake the acknowledgement of a request that
// the peer has received. Such requests get this long to complete before they are flushed.
constexpr DAT_TIMEOUT kWaitForLastAnswers = 100'000;

constexpr unsigned kMultipathFlags = 0x3;

DAT_RETURN ReadAddress(const sockaddr* given, SocketAddress& address) {
  if (given == nullptr) return BadArgument(DAT_INVALID_ARG2);
  const std::optional<SocketAddress> read = SocketAddress::From(given);
  if (!read) return Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
  address = *read;
  return kOk;
}

// The timeout is argument number `position`, and the private data comes next.
DAT_RETURN CheckAttempt(const Ia& ia, int position, DAT_TIMEOUT timeout, DAT_COUNT size,
                        const void* data, DAT_QOS qos) {
  if (timeout == 0) return BadArgument(Argument(position));
  FAUX_RETURN_IF_REFUSED(ia.CheckPrivateData(size, data, position + 1));
  return qos == DAT_QOS_BEST_EFFORT ? kOk : kNotSupported;
}

}  // namespace

DAT_RETURN Endpoint::Connect(DAT_IA_ADDRESS_PTR given, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                             DAT_COUNT size, void* data, DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
  SocketAddress address;
  FAUX_RETURN_IF_REFUSED(ReadAddress(given, address));
  FAUX_RETURN_IF_REFUSED(CheckAttempt(ia(), 4, timeout, size, data, qos));
  if ((flags & ~kMultipathFlags) != 0) return BadArgument(DAT_INVALID_ARG8);
  if (flags != DAT_CONNECT_DEFAULT_FLAG) return kNotSupported;
  return StartConnecting({address.WithPort(0), qualifier}, timeout, PrivateData(size, data));
}

DAT_RETURN Endpoint::DupConnect(DAT_EP_HANDLE model_handle, DAT_TIMEOUT timeout, DAT_COUNT size,
                                void* data, DAT_QOS qos) {
  const Endpoint* model = ia().Find<Endpoint>(model_handle);
  if (model == nullptr || model->is_datagram()) return BadHandle(DAT_INVALID_HANDLE_EP);
  FAUX_RETURN_IF_REFUSED(CheckAttempt(ia(), 3, timeout, size, data, qos));
  if (model->state_ != DAT_EP_STATE_CONNECTED) return model->WrongState();
  return StartConnecting(model->peer_, timeout, PrivateData(size, data));
}

DAT_RETURN Endpoint::CommonConnect(DAT_IA_ADDRESS_PTR given, DAT_TIMEOUT timeout, DAT_COUNT size,
                                   void* data) {
  SocketAddress address;
  FAUX_RETURN_IF_REFUSED(ReadAddress(given, address));
  if (address.port() == 0) return Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
  FAUX_RETURN_IF_REFUSED(CheckAttempt(ia(), 3, timeout, size, data, DAT_QOS_BEST_EFFORT));
  return StartConnecting(Peer::At(address), timeout, PrivateData(size, data));
}

DAT_RETURN Endpoint::StartConnecting(const Peer& peer, DAT_TIMEOUT timeout,
                                     std::span<const std::byte> private_data) {
  if (state_ != DAT_EP_STATE_UNCONNECTED && !(is_datagram() && is_connected())) return WrongState();
  if (config_.connect_evd() == nullptr) return BadHandle(DAT_INVALID_HANDLE_EVD_CONN);
  if (config_.pz() == nullptr) return BadState(DAT_INVALID_STATE_EP_NOTREADY);
  std::unique_ptr<transport::Connection> connection;
  SidrExchange* sidr = nullptr;
  FAUX_RETURN_IF_REFUSED(MakeOffer(private_data, sidr, [&](const auto& offer) {
    FAUX_ASSIGN_OR_RETURN(connection, ia().device().Connect(peer.socket_address(), offer));
    return absl::OkStatus();
  }));
  ++queues_.counters()[DCNT_EP_CONNECT];
  if (sidr != nullptr) {
    sidr->StartActive(std::move(connection), timeout);
    return kOk;
  }
  ia().counters().Count(DCNT_IA_CM_REQ_TX);
  connection_ = std::move(connection);
  Hold(DAT_EP_STATE_ACTIVE_CONNECTION_PENDING, peer, connection_->local_address().port());
  subscription_->SetTimeout(timeout);
  return kOk;
}

DAT_RETURN Endpoint::Accept(std::unique_ptr<transport::Connection>& connection,
                            DAT_CONN_QUAL qualifier, const ReceivedData& request_data,
                            std::span<const std::byte> private_data) {
  SidrExchange* sidr = nullptr;
  FAUX_RETURN_IF_REFUSED(
      MakeOffer(private_data, sidr, [&](const auto& offer) { return connection->Accept(offer); }));
  if (sidr != nullptr) {
    if (!is_connected()) state_ = DAT_EP_STATE_UNCONNECTED;
    sidr->StartPassive(std::move(connection), request_data);
    return kOk;
  }
  connection_ = std::move(connection);
  Hold(DAT_EP_STATE_COMPLETION_PENDING, Peer::At(connection_->remote_address()), qualifier);
  return kOk;
}

DAT_RETURN Endpoint::MakeOffer(
    std::span<const std::byte> private_data, SidrExchange*& sidr,
    absl::FunctionRef<absl::Status(const transport::ConnectionOffer&)> start) {
  const bool needs_qp = queues_.qp() == nullptr;
  if (const absl::Status opened = needs_qp ? queues_.Open() : absl::OkStatus(); !opened.ok()) {
    return Refuse(opened, DAT_RESOURCE_TEP);
  }
  std::unique_ptr<SidrExchange> made;
  if (is_datagram()) {
    made = std::make_unique<SidrExchange>(
        *this, config_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { OnResolved(); });
  } else {
    subscription_.emplace(ia().dispatcher(), static_cast<Client&>(*this));
  }
  const transport::Tag tag = made != nullptr ? made->tag() : subscription_->tag();
  const absl::Status started =
      start({.tag = tag,
             .qp = queues_.qp(),
             .private_data = private_data,
             .responder_resources = static_cast<uint8_t>(config_.attributes().max_rdma_read_in),
             .initiator_depth = static_cast<uint8_t>(config_.attributes().max_rdma_read_out),
             .rnr_retries = ia().rnr_retries()});
  if (!started.ok()) {
    subscription_.reset();
    if (needs_qp) queues_.Abandon();
    return Refuse(started, DAT_RESOURCE_TEP);
  }
  queues_.Commit();
  sidr = made.get();
  if (made != nullptr) sidr_exchanges_.emplace(tag, std::move(made));
  return kOk;
}

DAT_RETURN Endpoint::Disconnect(DAT_CLOSE_FLAGS flags) {
  if (flags != DAT_CLOSE_ABRUPT_FLAG && flags != DAT_CLOSE_GRACEFUL_FLAG) {
    return BadArgument(DAT_INVALID_ARG2);
  }
  if (is_datagram()) return kOk;
  ia().dispatcher().Progress();
  if (state_ == DAT_EP_STATE_DISCONNECTED) return kOk;
  if (!is_connected() && !is_connecting()) return WrongState();
  ++queues_.counters()[DCNT_EP_DISCONNECT];
  if (flags == DAT_CLOSE_GRACEFUL_FLAG && queues_.requests() > 0) {
    state_ = DAT_EP_STATE_DISCONNECT_PENDING;
    queues_.ExpectIdle();
  } else {
    Finish(DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  return kOk;
}

DAT_RETURN Endpoint::Reset() {
  if (state_ != DAT_EP_STATE_DISCONNECTED && state_ != DAT_EP_STATE_UNCONNECTED) {
    return WrongState();
  }
  Hold(DAT_EP_STATE_UNCONNECTED);
  return kOk;
}

DAT_RETURN Endpoint::FreeSidrExchange(DAT_CONTEXT context) {
  if (!is_datagram()) return BadHandle(DAT_INVALID_HANDLE_EP);
  return sidr_exchanges_.erase(context.as_64) > 0 ? kOk : BadArgument(DAT_INVALID_ARG2);
}

void Endpoint::Hold(DAT_EP_STATE state, const Peer& peer, DAT_PORT_QUAL local_qualifier) {
  state_ = state;
  peer_ = peer;
  local_qualifier_ = local_qualifier;
}

bool Endpoint::is_connecting() const {
  return state_ == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING ||
         state_ == DAT_EP_STATE_COMPLETION_PENDING;
}

bool Endpoint::is_connected() const {
  return state_ == DAT_EP_STATE_CONNECTED || state_ == DAT_EP_STATE_DISCONNECT_PENDING;
}

bool Endpoint::peer_has_left() const {
  return is_connected() && !is_datagram() && connection_ == nullptr;
}

void Endpoint::OnEvent(transport::Event& event) {
  if (is_connected()) {
    if (event.kind == Kind::kEstablished || peer_has_left()) return;
    if (event.kind != Kind::kDisconnected) return Break();
    connection_.reset();
    if (queues_.requests() == 0) return Finish(DAT_CONNECTION_EVENT_DISCONNECTED);
    queues_.ExpectIdle();
    return subscription_->SetTimeout(kWaitForLastAnswers);
  }
  const bool active = state_ == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
  const bool has_data =
      active && (event.kind == Kind::kEstablished || event.kind == Kind::kRejectedByConsumer);
  private_data_.Assign(event.private_data,
                       has_data ? ia().attributes().provider().max_private_data_size : 0);
  if (event.kind == Kind::kEstablished) return OnEstablished();
  if (has_data) {
    ia().counters().Count(DCNT_IA_CM_USER_REJ_RX);
    return Finish(DAT_CONNECTION_EVENT_PEER_REJECTED);
  }
  if (active && event.kind == Kind::kUnreachable) return Finish(DAT_CONNECTION_EVENT_UNREACHABLE);
  if (event.kind == Kind::kRefused) ia().counters().Count(DCNT_IA_CM_ERR_REFUSED);
  Break();
}

void Endpoint::OnDeadline() {
  if (peer_has_left()) return Finish(DAT_CONNECTION_EVENT_DISCONNECTED);
  if (is_connected()) return Break();
  ia().counters().Count(DCNT_IA_CM_ERR_TIMEOUT);
  const bool answered = connection_->host_answered();
  Explain(absl::StrFormat(
      "the connection to %s has timed out: %s", peer_.socket_address().ToString(),
      answered ? "it was neither accepted nor rejected" : "its host did not answer"));
  Finish(answered ? DAT_CONNECTION_EVENT_TIMED_OUT : DAT_CONNECTION_EVENT_UNREACHABLE);
}

void Endpoint::OnEstablished() {
  const bool active = state_ == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING;
  ia().counters().Count(active ? DCNT_IA_CM_ACTIVE_EST : DCNT_IA_CM_PASSIVE_EST);
  state_ = DAT_EP_STATE_CONNECTED;
  subscription_->SetDeadline(kNever);
  if (active) local_qualifier_ = connection_->local_address().port();
  // EVD-OVF-2: a connection that its consumer cannot learn of is dropped.
  if (!config_.connect_evd()->Post(
          ConnectionEvent(DAT_CONNECTION_EVENT_ESTABLISHED, handle(), private_data_))) {
    return Break();
  }
  queues_.Release();
  ReviewQueues();
}

void Endpoint::OnResolved() {
  if (state_ == DAT_EP_STATE_UNCONNECTED) state_ = DAT_EP_STATE_CONNECTED;
  queues_.Release();
  ReviewQueues();
}

// Acts only on a connected endpoint. During set-up, a failure of the queues is left until the event
// that ends the attempt.
void Endpoint::ReviewQueues() {
  if (!is_connected()) return;
  const WorkQueues::Health health = queues_.health();
  if (health == WorkQueues::Health::kFailed) return Break();
  if (peer_has_left()) {
    if (queues_.requests() == 0) Finish(DAT_CONNECTION_EVENT_DISCONNECTED);
    return;
  }
  if (state_ == DAT_EP_STATE_DISCONNECT_PENDING && queues_.requests() == 0 &&
      health == WorkQueues::Health::kGood) {
    return Finish(DAT_CONNECTION_EVENT_DISCONNECTED);
  }
  if (health == WorkQueues::Health::kFlushing) {
    return is_datagram() ? Break() : subscription_->SetTimeout(kWaitForCause);
  }
}

void Endpoint::Break() {
  if (is_connected()) {
    if (connection_ != nullptr) connection_->MarkBroken();
    Finish(DAT_CONNECTION_EVENT_BROKEN);
  } else if (state_ == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING) {
    Finish(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
  } else if (state_ == DAT_EP_STATE_COMPLETION_PENDING) {
    Finish(DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
  }
}

void Endpoint::Finish(DAT_EVENT_NUMBER reason) {
  const bool was_connected = is_connected();
  state_ = DAT_EP_STATE_DISCONNECTED;
  connection_.reset();
  subscription_.reset();
  for (const auto& [tag, sidr] : sidr_exchanges_) sidr->Cancel();
  queues_.Close();
  ReceivedData none;
  const bool has_data = reason == DAT_CONNECTION_EVENT_PEER_REJECTED;
  config_.connect_evd()->Post(ConnectionEvent(reason, handle(), has_data ? private_data_ : none));
  // This endpoint will take no more buffers from its SRQ.
  if (was_connected && config_.srq() != nullptr && ia().async_evd() != nullptr) {
    ia().async_evd()->PostExtra(
        AsyncEvent(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_EP_TRANSFER_TO_ERROR));
  }
}

}  // namespace fauxband::provider
