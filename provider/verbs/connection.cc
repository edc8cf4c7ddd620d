#include "provider/verbs/connection.h"

#include <algorithm>

#include "base/os.h"
#include "provider/verbs/errors.h"

namespace fauxband::verbs {
namespace {

using Kind = transport::Event::Kind;

constexpr int kResolveTimeoutMs = 4000;
// Route resolution is retried, since a subnet manager drops path queries when a large job starts.
constexpr int kRouteAttempts = 8;
constexpr uint8_t kMostRetries = 7;

// rdma_cm reads 255 as "the device's limit".
uint8_t ReadDepth(int limit) { return std::clamp(limit, 0, RDMA_MAX_RESP_RES - 1); }

SocketAddress AddressOf(const sockaddr* address) {
  return SocketAddress::From(address).value_or(SocketAddress());
}

// `remote` as rdma_cm needs it for a connection from `local`.
absl::StatusOr<SocketAddress> Destination(SocketAddress remote, const SocketAddress& local) {
  const in6_addr host = remote.host();
  const std::optional<uint32_t> ipv4 = remote.ipv4();
  // A wildcard or loopback address means this machine. Its listeners are bound to their device's
  // address, so connect to that.
  if (remote.is_wildcard() || IN6_IS_ADDR_LOOPBACK(&host) ||
      (ipv4 && *ipv4 >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)) {
    return local.WithPort(remote.port());
  }
  if (ipv4) remote = SocketAddress::Ipv4(*ipv4, remote.port());
  if (remote.family() != local.family()) {
    return ErrnoError(EAFNOSUPPORT,
                      "cannot connect from %s to %s; open an IA whose dat.conf entry has an "
                      "address of that family",
                      local.ToString(), remote.ToString());
  }
  // A scope id has meaning only on one machine, and the address may have come from the peer. So it
  // gets the scope of our own address.
  if (IN6_IS_ADDR_LINKLOCAL(&host)) {
    reinterpret_cast<sockaddr_in6*>(remote.get())->sin6_scope_id =
        reinterpret_cast<const sockaddr_in6*>(local.get())->sin6_scope_id;
  }
  return remote;
}

Kind OutcomeOf(int error) {
  switch (error) {
    case ECONNREFUSED:
      return Kind::kRefused;
    case EHOSTUNREACH:
    case ENETUNREACH:
    case ENETDOWN:
    case ETIMEDOUT:
      return Kind::kUnreachable;
    default:
      return Kind::kFailed;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connection::Connect(
    Adapter& adapter, const SocketAddress& remote, const transport::ConnectionOffer& offer) {
  FAUX_ASSIGN_OR_RETURN(SocketAddress destination, Destination(remote, adapter.info.address));
  const bool datagram = static_cast<QueuePair*>(offer.qp)->is_datagram();
  FAUX_ASSIGN_OR_RETURN(UniqueCmId id, adapter.cm.Bind(datagram ? RDMA_PS_UDP : RDMA_PS_TCP,
                                                       adapter.info.address, nullptr));
  std::unique_ptr<Connection> connection(
      new Connection(adapter, std::move(id), State::kResolvingAddress));
  connection->remote_ = destination;
  FAUX_RETURN_IF_ERROR(connection->Take(offer));
  const int error = ErrnoFrom([&] {
    return rdma_resolve_addr(connection->id_.get(), nullptr, destination.get(), kResolveTimeoutMs);
  });
  if (error == ENOMEM) return CallError(error, "resolve " + destination.ToString());
  if (error != 0) connection->End(Kind::kUnreachable);
  return connection;
}

Connection::Connection(Adapter& adapter, UniqueCmId id, State state)
    : adapter_(adapter),
      id_(std::move(id)),
      state_(state),
      local_(AddressOf(rdma_get_local_addr(id_.get()))),
      remote_(AddressOf(rdma_get_peer_addr(id_.get()))),
      terms_{.responder_resources = ReadDepth(adapter.info.limits.max_qp_rd_atom),
             .initiator_depth = ReadDepth(adapter.info.limits.max_qp_init_rd_atom)} {
  id_->context = static_cast<CmHandler*>(this);
}

Connection::Connection(Adapter& adapter, UniqueCmId id, uint8_t peer_responder_resources,
                       uint8_t peer_initiator_depth)
    : Connection(adapter, std::move(id), State::kUndecided) {
  LimitReads(/*in=*/peer_initiator_depth, /*out=*/peer_responder_resources);
}

Connection::Connection(Adapter& adapter, UniqueCmId id, const transport::DatagramPeer& sender)
    : Connection(adapter, std::move(id), State::kUndecided) {
  sender_ = sender;
}

Connection::~Connection() {
  // Only a connected id needs rdma_disconnect. In any other state, destroying the id makes the
  // kernel send the REJ or DREP. On iWARP, TCP delivers the close, so the id need not linger.
  if (state_ == State::kConnected && ErrnoFrom([&] { return rdma_disconnect(id_.get()); }) == 0 &&
      !adapter_.is_iwarp()) {
    adapter_.cm.Linger(std::move(id_));
  }
}

absl::Status Connection::Accept(const transport::ConnectionOffer& offer) {
  FAUX_RETURN_IF_ERROR(Take(offer));
  if (state_ != State::kUndecided) {
    End(Kind::kFailed);
    return absl::OkStatus();
  }
  state_ = State::kAccepting;
  if (!qp_->is_datagram()) {
    if (const absl::Status status = qp_->Activate(*id_, terms_); !status.ok()) {
      Fail(status);
      return absl::OkStatus();
    }
  }
  rdma_conn_param parameters = Parameters(private_data_);
  if (ErrnoFrom([&] { return rdma_accept(id_.get(), &parameters); }) != 0) {
    End(Kind::kFailed);
  } else if (qp_->is_datagram()) {
    FinishSidr(sender_, {});
  }
  return absl::OkStatus();
}

void Connection::Reject(std::span<const std::byte> private_data) {
  const transport::Bytes message = transport::EncodeRejection(
      private_data.first(std::min<size_t>(private_data.size(), adapter_.info.max_private_data)));
  // If this fails, the requester has gone already.
  ErrnoFrom([&] { return rdma_reject(id_.get(), message.data(), message.size()); });
  state_ = State::kOver;
}

absl::Status Connection::Take(const transport::ConnectionOffer& offer) {
  auto* const qp = static_cast<QueuePair*>(offer.qp);
  if (offer.private_data.size() > adapter_.info.max_private_data) {
    return ErrnoError(EINVAL, "%d bytes of private data are more than the %d that %s carries",
                      offer.private_data.size(), adapter_.info.max_private_data,
                      adapter_.info.name);
  }
  if (qp->is_datagram() != (id_->qp_type == IBV_QPT_UD)) {
    return ErrnoError(EINVAL, "a request and its endpoint must be both reliable or both datagram");
  }
  tag_ = offer.tag;
  qp_ = qp;
  private_data_.assign(offer.private_data.begin(), offer.private_data.end());
  terms_.rnr_retries = std::min(offer.rnr_retries, kMostRetries);
  LimitReads(offer.responder_resources, offer.initiator_depth);
  return absl::OkStatus();
}

void Connection::LimitReads(uint8_t in, uint8_t out) {
  terms_.responder_resources = std::min(terms_.responder_resources, in);
  terms_.initiator_depth = std::min(terms_.initiator_depth, out);
}

rdma_conn_param Connection::Parameters(std::span<const std::byte> private_data) const {
  return {
      .private_data = private_data.data(),
      .private_data_len = static_cast<uint8_t>(private_data.size()),
      .responder_resources = terms_.responder_resources,
      .initiator_depth = terms_.initiator_depth,
      .flow_control = 1,
      .retry_count = kMostRetries,
      // This one governs the peer's sends. Ours follow `terms_`.
      .rnr_retry_count = kMostRetries,
      .srq = static_cast<uint8_t>(qp_->has_srq()),
      .qp_num = qp_->number(),
  };
}

void Connection::Handle(CmEvent event) {
  // A bond has changed its active port. If that ends the connection, the QP will say so.
  if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) return;
  switch (state_) {
    case State::kResolvingAddress:
    case State::kResolvingRoute:
    case State::kRequesting:
      return HandleAsRequester(std::move(event));
    case State::kAccepting:
      return HandleAsAcceptor(event);
    case State::kConnected:
      return HandleWhileConnected(event);
    case State::kUndecided:
    case State::kOver:
      state_ = State::kOver;
  }
}

void Connection::HandleAsRequester(CmEvent event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return ResolveRoute();
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return Request();
    case RDMA_CM_EVENT_ROUTE_ERROR:
      if (event.status == -ETIMEDOUT && route_attempts_ < kRouteAttempts) return ResolveRoute();
      return End(Kind::kUnreachable);
    case RDMA_CM_EVENT_ADDR_ERROR:
      return End(Kind::kUnreachable);
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      return Confirm(std::move(event));
    case RDMA_CM_EVENT_ESTABLISHED:
      if (!qp_->is_datagram()) return Establish(std::move(event.private_data));
      return FinishSidr({.path = event.datagram.ah_attr, .qp_number = event.datagram.qp_num},
                        std::move(event.private_data));
    case RDMA_CM_EVENT_UNREACHABLE:
      // A SIDR exchange that is refused also ends like this, but with the peer's reason for a
      // status.
      if (event.status <= 0) return End(Kind::kUnreachable);
      [[fallthrough]];
    case RDMA_CM_EVENT_REJECTED:
      if (std::optional<transport::Bytes> private_data =
              transport::DecodeRejection(event.private_data)) {
        return End(Kind::kRejectedByConsumer, *std::move(private_data));
      }
      return End(Kind::kRefused);
    default:
      return End(OutcomeOf(-event.status));
  }
}

void Connection::HandleAsAcceptor(const CmEvent& event) {
  if (event.type == RDMA_CM_EVENT_ESTABLISHED) return Establish({});
  if (event.type != RDMA_CM_EVENT_DISCONNECTED || adapter_.is_iwarp()) return End(Kind::kFailed);
  // Only a connected peer sends a DREQ, so its RTU was lost or overtaken.
  Establish({});
  End(Kind::kDisconnected);
}

void Connection::HandleWhileConnected(const CmEvent& event) {
  // A peer that disconnects before it has received our RTU sends a REJ in place of a DREQ.
  const bool orderly =
      event.type == RDMA_CM_EVENT_DISCONNECTED || event.type == RDMA_CM_EVENT_REJECTED;
  // Not every driver announces a QP's errors: rxe does not. On iWARP any close fails the QP.
  const bool failed = !adapter_.is_iwarp() && qp_->HasFailed();
  End(orderly && !failed ? Kind::kDisconnected : Kind::kBroken);
}

void Connection::ResolveRoute() {
  state_ = State::kResolvingRoute;
  ++route_attempts_;
  if (ErrnoFrom([&] { return rdma_resolve_route(id_.get(), kResolveTimeoutMs); }) != 0) {
    End(Kind::kUnreachable);
  }
}

void Connection::Request() {
  state_ = State::kRequesting;
  if (qp_->is_datagram()) {
    if (id_->route.num_paths == 0) return End(Kind::kUnreachable);
    private_data_ =
        transport::EncodeDatagramRequest(qp_->number(), *id_->route.path_rec, private_data_);
  } else if (adapter_.is_iwarp()) {
    // iWARP has no CONNECT_RESPONSE: the driver completes the handshake, so the QP must be ready.
    if (const absl::Status status = qp_->Activate(*id_, terms_); !status.ok()) return Fail(status);
  }
  rdma_conn_param parameters = Parameters(private_data_);
  if (const int error = ErrnoFrom([&] { return rdma_connect(id_.get(), &parameters); })) {
    if (OutcomeOf(error) != Kind::kFailed) return End(OutcomeOf(error));
    Fail(CallError(error, "connect to " + remote_.ToString()));
  }
}

void Connection::Confirm(CmEvent response) {
  // rdma_cm gives the peer's depths from our point of view.
  LimitReads(response.reliable.responder_resources, response.reliable.initiator_depth);
  if (const absl::Status status = qp_->Activate(*id_, terms_); !status.ok()) return Fail(status);
  if (ErrnoFrom([&] { return rdma_establish(id_.get()); }) != 0) return End(Kind::kFailed);
  Establish(std::move(response.private_data));
}

void Connection::Establish(transport::Bytes private_data) {
  state_ = State::kConnected;
  adapter_.events.Push(
      {.kind = Kind::kEstablished, .tag = tag_, .private_data = std::move(private_data)});
}

void Connection::FinishSidr(const transport::DatagramPeer& peer, transport::Bytes private_data) {
  state_ = State::kOver;
  adapter_.events.Push({.kind = Kind::kEstablished,
                        .tag = tag_,
                        .private_data = std::move(private_data),
                        .datagram_peer = peer});
}

void Connection::End(Kind kind, transport::Bytes private_data) {
  state_ = State::kOver;
  adapter_.events.Push({.kind = kind, .tag = tag_, .private_data = std::move(private_data)});
}

void Connection::Fail(const absl::Status& cause) {
  // ECONNRESET means that the peer gave up, which is not worth a warning.
  if (ErrnoOf(cause) != ECONNRESET) Report(cause.message());
  End(Kind::kFailed);
}

}  // namespace fauxband::verbs
