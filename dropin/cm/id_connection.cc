// An id's connection, or its SIDR exchange.

#include <algorithm>

#include "dropin/cm/id.h"

namespace fauxband::dropin {
namespace {

// How SIDR reports that it was refused.
constexpr int kSidrUnsupported = 1;
constexpr int kSidrRejected = 2;

std::span<const std::byte> Bytes(const void* data, size_t size) {
  return {static_cast<const std::byte*>(data), data != nullptr ? size : 0};
}

std::span<const std::byte> PrivateData(const rdma_conn_param* parameters) {
  return parameters != nullptr ? Bytes(parameters->private_data, parameters->private_data_len)
                               : Bytes(nullptr, 0);
}

uint8_t AtMost(uint32_t a, uint32_t b) { return std::min(a, b); }

}  // namespace

absl::Status Id::Listen() {
  const EmulatorLock lock(emulator_);
  if (state_ == State::kIdle) {
    FAUX_RETURN_IF_ERROR(BindPort(SocketAddress::Ipv4(INADDR_ANY), /*as_ib=*/false));
  }
  FAUX_RETURN_IF_ERROR(CheckState(State::kBound, "the id is already in use"));
  state_ = State::kListening;
  bound_port_->Listen(std::bind_front(&Id::OnRequest, this));
  return absl::OkStatus();
}

bool Id::Admits(const emu::Route& request) const {
  if (shows_ib_addresses_ || request.local.family() == local_.family()) return true;
  return local_.family() == AF_INET6 && !own_family_only_;
}

void Id::OnRequest(emu::CmEvent request) {
  const emu::Route& from = request.request->route();
  if (!Admits(from)) return;
  Id& passive = *new Id(channel_, /*synchronous=*/false, host_, context, ps);
  passive.listener_ = this;
  passive.state_ = State::kPassive;
  passive.qp_type = qp_type;
  passive.shows_ib_addresses_ = shows_ib_addresses_;
  passive.type_of_service_ = type_of_service_;
  passive.local_ = from.local;
  passive.remote_ = from.remote;
  passive.local_port_ = from.local_port;
  passive.remote_port_ = from.remote_port;
  passive.ShowAddresses();
  passive.ShowRoute();
  passive.connection_ = std::move(request.request);
  passive.connection_->set_handler(std::bind_front(&Id::OnConnectionEvent, &passive));
  passive.Describe(std::move(request.private_data), passive.Queue(RDMA_CM_EVENT_CONNECT_REQUEST));
}

absl::StatusOr<Id*> Id::GetRequest() {
  const std::shared_ptr<CmChannel> own = OwnChannel();
  if (own == nullptr) return ErrnoError(EINVAL, "the listener must be made without a channel");
  {
    const EmulatorLock lock(emulator_);
    FAUX_RETURN_IF_ERROR(CheckState(State::kListening, "the id does not listen"));
  }
  FAUX_ASSIGN_OR_RETURN(CmEvent * request, own->Get());
  if (request->listen_id != this) {
    absl::Status status = ErrnoError(EINVAL, "got %s", rdma_event_str(request->event));
    Acknowledge(request).IgnoreError();
    return status;
  }
  // The request stays with the new id, and must not keep the listener from being destroyed.
  std::exchange(request->owner, nullptr)
      ->unacknowledged_.Acknowledge(1, emu::HeldResource::kConnectionEvent)
      .IgnoreError();
  Id* const passive = static_cast<Id*>(request->id);
  absl::Status status = passive->Migrate(nullptr);
  passive->event = request;
  if (status.ok()) return passive;
  passive->Destroy().IgnoreError();
  return status;
}

void Id::OnConnectionEvent(emu::CmEvent happened) {
  using Kind = emu::CmEvent::Kind;
  const bool is_sidr = qp_type == IBV_QPT_UD;
  switch (happened.kind) {
    case Kind::kReply:
      return Describe(std::move(happened.private_data), Queue(RDMA_CM_EVENT_CONNECT_RESPONSE));
    case Kind::kEstablished:
      if (!is_sidr) return void(Queue(RDMA_CM_EVENT_ESTABLISHED));
      return Describe(std::move(happened.private_data), Queue(RDMA_CM_EVENT_ESTABLISHED));
    case Kind::kRejected: {
      const bool by_consumer = happened.reason == emu::RejectReason::kConsumer;
      return Describe(
          std::move(happened.private_data),
          is_sidr ? Queue(RDMA_CM_EVENT_UNREACHABLE, by_consumer ? kSidrRejected : kSidrUnsupported)
                  : Queue(RDMA_CM_EVENT_REJECTED, static_cast<int>(happened.reason)));
    }
    case Kind::kUnreachable:
      return void(Queue(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT));
    case Kind::kDisconnected:
      return void(Queue(RDMA_CM_EVENT_DISCONNECTED));
    case Kind::kRequest:
      return;
  }
}

void Id::Describe(std::vector<std::byte> private_data, CmEvent& to) const {
  to.private_data = std::move(private_data);
  const void* const data = to.private_data.empty() ? nullptr : to.private_data.data();
  const auto size = static_cast<uint8_t>(to.private_data.size());
  // A refusal can come before Connect has returned the connection.
  const emu::ConnParams peer = to.status == 0 ? connection_->peer_params() : emu::ConnParams{};
  if (qp_type == IBV_QPT_UD) {
    to.param.ud = {data, size, device_port().PathTo(remote_port_), peer.qp_number, peer.qkey};
  } else if (to.status != 0) {
    to.param.conn = {data, size};
  } else {
    // The depths are given from this side's point of view.
    to.param.conn = {.private_data = data,
                     .private_data_len = size,
                     .responder_resources = peer.initiator_depth,
                     .initiator_depth = peer.responder_resources,
                     .flow_control = peer.flow_control,
                     .retry_count = state_ == State::kPassive ? peer.retry_count : uint8_t{0},
                     .rnr_retry_count = peer.rnr_retry_count,
                     .srq = peer.has_srq,
                     .qp_num = peer.qp_number};
  }
}

emu::ConnParams Id::ParamsFrom(const rdma_conn_param* parameters, const Qp* own_qp) const {
  constexpr rdma_conn_param kDefaults = {.responder_resources = RDMA_MAX_RESP_RES,
                                         .initiator_depth = RDMA_MAX_INIT_DEPTH,
                                         .retry_count = 7,
                                         .rnr_retry_count = 7};
  const rdma_conn_param& given = parameters != nullptr ? *parameters : kDefaults;
  emu::ConnParams params = {
      .qp_number = own_qp != nullptr ? qp->qp_num : given.qp_num & emu::kMulticastQp,
      .qkey = RDMA_UDP_QKEY};
  if (qp_type == IBV_QPT_UD) return params;
  params.responder_resources = given.responder_resources;
  params.initiator_depth = given.initiator_depth;
  // The largest value means all that the device can, or that a request asks for.
  const bool passive = state_ == State::kPassive;
  const emu::Limits& limits = adapter().limits();
  if (params.responder_resources == RDMA_MAX_RESP_RES) {
    params.responder_resources = AtMost(
        limits.max_qp_rd_atom, passive ? connection_->peer_params().initiator_depth : UINT8_MAX);
  }
  if (params.initiator_depth == RDMA_MAX_INIT_DEPTH) {
    params.initiator_depth =
        AtMost(limits.max_qp_init_rd_atom,
               passive ? connection_->peer_params().responder_resources : UINT8_MAX);
  }
  params.retry_count = AtMost(given.retry_count, 7);
  params.rnr_retry_count = AtMost(given.rnr_retry_count, 7);
  params.ack_timeout = ack_timeout_.value_or(params.ack_timeout);
  params.has_srq = (own_qp != nullptr ? qp->srq != nullptr : given.srq != 0) ? 1 : 0;
  params.flow_control = given.flow_control != 0 ? 1 : 0;
  return params;
}

absl::Status Id::Connect(const rdma_conn_param* parameters) {
  FAUX_ASSIGN_OR_RETURN(const Qp* own_qp, FindQp());
  FAUX_RETURN_IF_ERROR(Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return StartConnecting(parameters, own_qp);
  }));
  return Complete();
}

absl::Status Id::StartConnecting(const rdma_conn_param* parameters, const Qp* own_qp) {
  FAUX_RETURN_IF_ERROR(CheckState(State::kRouted, "this must follow rdma_resolve_route, once"));
  FAUX_ASSIGN_OR_RETURN(connection_,
                        emulator_.connections().Connect(
                            {.route = {space(), local_, remote_, local_port_, remote_port_},
                             .params = ParamsFrom(parameters, own_qp),
                             .private_data = PrivateData(parameters),
                             .has_ip_header = !shows_ib_addresses_,
                             .handler = std::bind_front(&Id::OnConnectionEvent, this)}));
  state_ = State::kActive;
  return absl::OkStatus();
}

absl::Status Id::Accept(const rdma_conn_param* parameters) {
  FAUX_ASSIGN_OR_RETURN(Qp * own_qp, FindQp());
  bool expects_rtu = false;
  const absl::Status sent = Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    // Before there was rdma_establish, the active side sent its RTU with this call.
    if (state_ == State::kActive && own_qp == nullptr) return connection_->Establish();
    expects_rtu = qp_type != IBV_QPT_UD;
    return SendReply(parameters, own_qp);
  });
  return sent.ok() && expects_rtu ? Complete() : sent;
}

absl::Status Id::SendReply(const rdma_conn_param* parameters, Qp* own_qp) {
  FAUX_RETURN_IF_ERROR(CheckState(State::kPassive, "the id has no request to accept"));
  const std::span<const std::byte> private_data = PrivateData(parameters);
  FAUX_RETURN_IF_ERROR(emu::CheckPrivateData(private_data, emu::kRepData));
  FAUX_RETURN_IF_ERROR(connection_->SetParams(ParamsFrom(parameters, own_qp)));
  if (qp_type != IBV_QPT_UD && own_qp != nullptr) FAUX_RETURN_IF_ERROR(Activate(*own_qp));
  return connection_->Accept(private_data);
}

absl::Status Id::Reject(const void* private_data, size_t size) {
  return Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (connection_ == nullptr) return ErrnoError(EINVAL, "the id has no request to reject");
    return connection_->Reject(Bytes(private_data, size));
  });
}

absl::Status Id::ConfirmReply() {
  FAUX_ASSIGN_OR_RETURN(Qp * own_qp, FindQp());
  return Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    FAUX_RETURN_IF_ERROR(CheckState(State::kActive, "the id is being destroyed"));
    absl::Status status = Activate(*own_qp);
    if (status.ok()) status = connection_->Establish();
    if (!status.ok()) own_qp->Modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE).IgnoreError();
    return status;
  });
}

absl::Status Id::Establish() {
  if (qp != nullptr) return ErrnoError(EINVAL, "an id that has a QP is established by itself");
  return Run(emulator_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    FAUX_RETURN_IF_ERROR(CheckState(State::kActive, "this must follow rdma_connect"));
    return connection_->Establish();
  });
}

absl::Status Id::Notify(ibv_event_type type) {
  if (type != IBV_EVENT_COMM_EST) return ErrnoError(EINVAL, "only IBV_EVENT_COMM_EST is of use");
  return Run(emulator_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (connection_ == nullptr) return ErrnoError(EINVAL, "the id has no connection");
    return connection_->AssumeEstablished();
  });
}

// CM-5. As in Linux, it is no error if the connection has failed or ended already.
absl::Status Id::Disconnect() {
  FailQp();
  bool expects_event = false;
  const absl::Status sent = Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (connection_ == nullptr) return ErrnoError(EINVAL, "the id has no connection");
    expects_event = connection_->Disconnect().ok() && !end_delivered_;
    return absl::OkStatus();
  });
  return expects_event ? Complete() : sent;
}

void Id::FailQp() {
  Qp* const own_qp = FindQp().value_or(nullptr);
  if (own_qp == nullptr) return;
  Run(emulator_, [own_qp]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return own_qp->Modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
  }).IgnoreError();
}

absl::StatusOr<emu::QpChange> Id::AttributesFor(ibv_qp_state state) {
  const EmulatorLock lock(emulator_);
  return ChangeTo(state);
}

absl::StatusOr<emu::QpChange> Id::ChangeTo(ibv_qp_state state) const {
  if (local_port_ == emu::kNoPort) return ErrnoError(EINVAL, "the id is bound to no device");
  if (state != IBV_QPS_INIT && state != IBV_QPS_RTR && state != IBV_QPS_RTS) {
    return ErrnoError(EINVAL, "an id has attributes only for INIT, RTR and RTS");
  }
  if (qp_type == IBV_QPT_UD)
    return emu::DatagramStart(RDMA_UDP_QKEY, device_port().number())[state - IBV_QPS_INIT];
  if (state == IBV_QPS_INIT)
    return emu::ReliableInit(emu::kAllRemoteAccess, device_port().number());
  if (connection_ == nullptr) return ErrnoError(EINVAL, "the id has no peer yet");
  FAUX_ASSIGN_OR_RETURN(emu::QpChange change, connection_->AttributesFor(state));
  change.attributes.timeout = ack_timeout_.value_or(change.attributes.timeout);
  change.attributes.ah_attr.grh.traffic_class = type_of_service_;
  return change;
}

absl::Status Id::Activate(Qp& own_qp) const {
  // A UC QP takes none of these.
  constexpr int kOnlyForRc = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_TIMEOUT |
                             IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  const int left_out = own_qp.emulated().type() == IBV_QPT_UC ? kOnlyForRc : 0;
  for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
    FAUX_ASSIGN_OR_RETURN(const emu::QpChange change, ChangeTo(state));
    FAUX_RETURN_IF_ERROR(own_qp.Modify(change.attributes, change.mask & ~left_out));
  }
  return absl::OkStatus();
}

}  // namespace fauxband::dropin
