#include "provider/emulated/connections.h"

#include <netinet/ip.h>
#include <rdma/rdma_cma.h>

#include <algorithm>

#include "provider/emulated/resources.h"
#include "provider/transport/private_data.h"

namespace fauxband::emulated {
namespace {

using Kind = transport::Event::Kind;

class Connection final : public transport::Connection, private EventSource {
 public:
  // For a request; or with null, before Start.
  Connection(Context& context, emu::ConnectionPtr request, uint32_t requester_qp = 0)
      : context_(context), requester_qp_(requester_qp), connection_(std::move(request)) {
    if (connection_ != nullptr) route_ = connection_->route();
  }

  ~Connection() override {
    context_.Run([this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      connection_.reset();
      port_.reset();
      context_.Forget(*this);
    });
  }

  absl::Status Start(const SocketAddress& remote, const transport::ConnectionOffer& offer)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    emu::ConnectionManager& manager = context_.emulator().connections();
    Take(offer);
    const emu::HostIndex host = context_.adapter().host();
    const auto space = is_datagram() ? emu::PortSpace::kDatagram : emu::PortSpace::kReliable;
    FAUX_ASSIGN_OR_RETURN(
        port_, manager.Bind(host, space, context_.port().address(), {.is_one_family = true}));
    route_ = {space, port_->address(), remote, context_.port().id(), manager.Resolve(host, remote)};
    if (!context_.emulator().topology().AreLinked(route_.local_port, route_.remote_port)) {
      context_.emulator().node().observers().Explain(
          absl::StrFormat("%s: %s is unreachable: no device on its link layer has that address",
                          context_.adapter().label(), remote.ToString()));
      context_.Push(Kind::kUnreachable, tag_);
      return absl::OkStatus();
    }
    const transport::Bytes private_data = RequestData(offer);
    FAUX_ASSIGN_OR_RETURN(connection_, manager.Connect({.route = route_,
                                                        .params = ParamsOf(offer),
                                                        .private_data = private_data,
                                                        .has_ip_header = is_remote(),
                                                        .handler = Handler()}));
    return absl::OkStatus();
  }

  SocketAddress local_address() const override { return route_.local; }
  SocketAddress remote_address() const override { return route_.remote; }

  absl::Status Accept(const transport::ConnectionOffer& offer) override {
    return context_.Run(
        [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) { return SendReply(offer); });
  }

  // If this fails, the requester has gone already.
  void Reject(std::span<const std::byte> private_data) override {
    context_.Run([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      const transport::Bytes marked = transport::EncodeRejection(private_data);
      connection_->Reject(is_remote() ? marked : private_data).IgnoreError();
    });
  }

  bool host_answered() const override {
    const emu::Emulator::Lock lock(context_.emulator());
    return connection_ != nullptr && connection_->peer_has_answered();
  }

  void MarkBroken() override {
    const emu::Emulator::Lock lock(context_.emulator());
    if (connection_ != nullptr) connection_->MarkBroken();
  }

 private:
  bool is_datagram() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return qp_->type() == IBV_QPT_UD;
  }

  // The wire says less than a fabric does, and the rest goes into the private data.
  bool is_remote() const { return emu::IsRemote(route_.remote_port); }

  transport::Bytes RequestData(const transport::ConnectionOffer& offer) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (!is_remote() || !is_datagram())
      return {offer.private_data.begin(), offer.private_data.end()};
    const ibv_sa_path_rec path = {.sgid = emu::GidOf(route_.local), .hop_limit = IPDEFTTL};
    return transport::EncodeDatagramRequest(qp_->number(), path, offer.private_data);
  }

  void Take(const transport::ConnectionOffer& offer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    tag_ = offer.tag;
    qp_ = &Unwrap(*offer.qp);
    rnr_retries_ = offer.rnr_retries;
  }

  static emu::ConnParams ParamsOf(const transport::ConnectionOffer& offer) {
    return {.qp_number = offer.qp->number(),
            .qkey = transport::QueuePair::kDatagramQkey,
            .responder_resources = offer.responder_resources,
            .initiator_depth = offer.initiator_depth};
  }

  absl::Status SendReply(const transport::ConnectionOffer& offer)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    Take(offer);
    emu::ConnParams params = ParamsOf(offer);
    params.responder_resources =
        std::min(params.responder_resources, connection_->peer_params().initiator_depth);
    params.initiator_depth =
        std::min(params.initiator_depth, connection_->peer_params().responder_resources);
    FAUX_RETURN_IF_ERROR(connection_->SetParams(params));
    absl::Status accepted =
        is_datagram() || connection_->is_iwarp() ? absl::OkStatus() : Activate();
    connection_->set_handler(Handler());
    if (accepted.ok()) accepted = connection_->Accept(offer.private_data);
    if (ErrnoOf(accepted) == ECONNRESET) {
      context_.Push(Kind::kFailed, tag_);
      return absl::OkStatus();
    }
    if (accepted.ok() && is_datagram()) {
      context_.Push(*this, {.kind = emu::CmEvent::Kind::kEstablished});
    }
    return accepted;
  }

  emu::CmHandler Handler() {
    return [this](emu::CmEvent event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      const bool is_forced = event.kind == emu::CmEvent::Kind::kForced;
      if (is_forced && event.forced.type == RDMA_CM_EVENT_ADDR_CHANGE) return;
      if (is_forced && event.forced.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
        context_.Push(Kind::kDeviceFailed, 0);
      context_.Push(*this, std::move(event));
    };
  }

  absl::Status Activate() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    FAUX_RETURN_IF_ERROR(connection_->Activate(*qp_, rnr_retries_));
    return qp_->Modify({.min_rnr_timer = transport::QueuePair::kRnrTimer}, IBV_QP_MIN_RNR_TIMER);
  }

  // Takes the QP to RTS, and sends the RTU.
  Kind ConfirmReply() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return Activate().ok() && connection_->Establish().ok() ? Kind::kEstablished : Kind::kFailed;
  }

  Kind KindOf(const emu::CmEvent& event) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    switch (event.kind) {
      case emu::CmEvent::Kind::kEstablished:
        return Kind::kEstablished;
      case emu::CmEvent::Kind::kRejected:
        // The peer has given up before our RTU reached it.
        if (is_established_) return Kind::kDisconnected;
        return event.abnormal ? Kind::kRefused : Kind::kRejectedByConsumer;
      case emu::CmEvent::Kind::kDisconnected:
        return event.abnormal ? Kind::kBroken : Kind::kDisconnected;
      case emu::CmEvent::Kind::kForced:
        // As the backend for verbs reads such an event.
        return event.forced.type == RDMA_CM_EVENT_DISCONNECTED ||
                       event.forced.type == RDMA_CM_EVENT_REJECTED
                   ? Kind::kDisconnected
                   : Kind::kBroken;
      default:
        return Kind::kUnreachable;
    }
  }

  transport::Event Process(emu::CmEvent event) override
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (event.kind == emu::CmEvent::Kind::kRejected && is_remote()) {
      const std::optional<transport::Bytes> consumers =
          transport::DecodeRejection(event.private_data);
      event.abnormal = !consumers.has_value();
      event.private_data = consumers.value_or(transport::Bytes());
    }
    const Kind kind = event.kind == emu::CmEvent::Kind::kReply ? ConfirmReply() : KindOf(event);
    is_established_ |= kind == Kind::kEstablished;
    return {.kind = kind,
            .tag = tag_,
            .private_data = std::move(event.private_data),
            .datagram_peer = {
                context_.port().PathTo(route_.remote_port),
                requester_qp_ != 0 ? requester_qp_ : connection_->peer_params().qp_number}};
  }

  Context& context_;
  // That of a datagram request from the wire.
  const uint32_t requester_qp_;
  emu::Route route_ = {};
  std::unique_ptr<emu::BoundPort> port_ ABSL_GUARDED_BY(kEmulatorLock);
  // Null if the address is unreachable.
  emu::ConnectionPtr connection_ ABSL_GUARDED_BY(kEmulatorLock);
  transport::Tag tag_ ABSL_GUARDED_BY(kEmulatorLock) = 0;
  emu::QueuePair* qp_ ABSL_GUARDED_BY(kEmulatorLock) = nullptr;
  bool is_established_ ABSL_GUARDED_BY(kEmulatorLock) = false;
  uint8_t rnr_retries_ ABSL_GUARDED_BY(kEmulatorLock) = 0;
};

class Listener final : public transport::Listener, private EventSource {
 public:
  Listener(Context& context, transport::Tag tag) : context_(context), tag_(tag) {}

  ~Listener() override {
    context_.Run([this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      reliable_.reset();
      datagram_.reset();
      context_.Forget(*this);
    });
  }

  absl::Status Start(uint16_t port) {
    const emu::Emulator::Lock lock(context_.emulator());
    const auto bind = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      const absl::Status status = BindBoth(port);
      return ErrnoOf(status) == EADDRNOTAVAIL ? ErrnoError(EADDRINUSE, "%s", status.message())
                                              : status;
    };
    absl::Status bound = bind();
    // The port that was free for connections may be taken for datagrams.
    for (int tries = 64; ErrnoOf(bound) == EADDRINUSE && port == 0 && tries > 0; --tries) {
      bound = bind();
    }
    FAUX_RETURN_IF_ERROR(bound);
    for (emu::BoundPort* bound_port : {reliable_.get(), datagram_.get()}) {
      bound_port->Listen([this](emu::CmEvent event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
        // Dropping it refuses a datagram request that is from no DAT program.
        if (!IsRemoteDatagramRequest(event) || transport::DecodeDatagramRequest(event.private_data))
          context_.Push(*this, std::move(event));
      });
    }
    return absl::OkStatus();
  }

  uint16_t port() const override {
    const emu::Emulator::Lock lock(context_.emulator());
    return reliable_->address().port();
  }

 private:
  absl::Status BindBoth(uint16_t port) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    emu::ConnectionManager& manager = context_.emulator().connections();
    const emu::HostIndex host = context_.adapter().host();
    const SocketAddress address = context_.port().address().WithPort(port);
    FAUX_ASSIGN_OR_RETURN(reliable_, manager.Bind(host, emu::PortSpace::kReliable, address));
    FAUX_ASSIGN_OR_RETURN(datagram_,
                          manager.Bind(host, emu::PortSpace::kDatagram, reliable_->address()));
    return absl::OkStatus();
  }

  static bool IsRemoteDatagramRequest(const emu::CmEvent& event) {
    return event.request->is_remote() && event.request->route().space == emu::PortSpace::kDatagram;
  }

  transport::Event Process(emu::CmEvent event) override {
    uint32_t requester_qp = 0;
    if (IsRemoteDatagramRequest(event)) {
      auto request = transport::DecodeDatagramRequest(event.private_data)
                         .value_or(transport::DatagramRequest());
      requester_qp = request.sender.qp_number;
      event.private_data = std::move(request.private_data);
    }
    const emu::ConnParams peer = event.request->peer_params();
    const bool is_datagram = event.request->route().space == emu::PortSpace::kDatagram;
    return {
        .kind = Kind::kRequest,
        .tag = tag_,
        .private_data = std::move(event.private_data),
        .request = std::make_unique<Connection>(context_, std::move(event.request), requester_qp),
        .qp_type = is_datagram ? IBV_QPT_UD : IBV_QPT_RC,
        .peer_responder_resources = peer.responder_resources,
        .peer_initiator_depth = peer.initiator_depth};
  }

  Context& context_;
  const transport::Tag tag_;
  std::unique_ptr<emu::BoundPort> reliable_ ABSL_GUARDED_BY(kEmulatorLock);
  std::unique_ptr<emu::BoundPort> datagram_ ABSL_GUARDED_BY(kEmulatorLock);
};

}  // namespace

absl::StatusOr<std::unique_ptr<transport::Listener>> Listen(Context& context, transport::Tag tag,
                                                            uint16_t port) {
  auto listener = std::make_unique<Listener>(context, tag);
  FAUX_RETURN_IF_ERROR(listener->Start(port));
  return listener;
}

absl::StatusOr<std::unique_ptr<transport::Connection>> Connect(
    Context& context, const SocketAddress& remote, const transport::ConnectionOffer& offer) {
  auto connection = std::make_unique<Connection>(context, nullptr);
  FAUX_RETURN_IF_ERROR(context.Run([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return connection->Start(remote, offer);
  }));
  return connection;
}

}  // namespace fauxband::emulated
