// An id's connection, or its SIDR exchange.

#include <algorithm>

#include "dropin/cm/id.h"

namespace fauxband::dropin {
namespace {

// How SIDR reports that it was refused.
constexpr int kSidrUnsupported = 1;
constexpr int kSidrRejected = 2;
// Linux lowers a backlog to this, unless its administrator has raised the limit. We take it for
// raised.
constexpr int kUnlimitedBacklog = 1024;

std::span<const std::byte> Bytes(const void* data, size_t size) {
  return {static_cast<const std::byte*>(data), data != nullptr ? size : 0};
}

std::span<const std::byte> PrivateData(const rdma_conn_param* parameters) {
  return parameters != nullptr ? Bytes(parameters->private_data, parameters->private_data_len)
                               : Bytes(nullptr, 0);
}

// Linux does not tell a connection that has ended from any other wrong state.
absl::Status AsInLinux(const absl::Status& status) {
  return ErrnoOf(status) == ECONNRESET ? ErrnoError(EINVAL, "%s", status.message()) : status;
}

uint8_t AtMost(uint32_t a, uint32_t b) { return std::min(a, b); }

}  // namespace

absl::Status Id::Listen(int backlog) {
  const EmulatorLock lock(emulator_);
  if (state_ == State::kIdle) {
    FAUX_RETURN_IF_ERROR(BindPort(SocketAddress::Ipv4(INADDR_ANY), /*as_ib=*/false));
  }
  FAUX_RETURN_IF_ERROR(CheckState(State::kBound, "the id is already in use"));
  FAUX_RETURN_IF_ERROR(bound_port_->StopSharing());
  state_ = State::kListening;
  const auto is_full = [this, backlog]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return backlog > 0 && backlog < kUnlimitedBacklog && waiting_requests_ >= backlog;
  };
  bound_port_->Listen(std::bind_front(&Id::OnRequest, this), is_full);
  return absl::OkStatus();
}

void Id::OnRequest(emu::CmEvent request) {
  const emu::Route& from = request.request->route();
  if (state_ == State::kRemoved) return;
  // AFONLY may have been set after the bind.
  if (own_family_only_.value_or(false) && !shows_ib_addresses_ &&
      from.local.family() != local_.family())
    return;
  Id& passive = *new Id(channel_, /*synchronous=*/false, host_, context, ps);
  passive.listener_ = this;
  ++waiting_requests_;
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
  passive.connection_->ReportTimewaitExit();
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
  // Linux tells of nothing that happens to a request before it is accepted.
  if ((state_ == State::kPassive && !is_accepted_) || state_ == State::kRemoved ||
      happened.is_implied)
    return;
  switch (happened.kind) {
    case Kind::kReply:
      return Describe(std::move(happened.private_data), Queue(RDMA_CM_EVENT_CONNECT_RESPONSE));
    case Kind::kEstablished:
      if (!is_sidr && !is_iwarp()) return void(Queue(RDMA_CM_EVENT_ESTABLISHED));
      return Describe(std::move(happened.private_data), Queue(RDMA_CM_EVENT_ESTABLISHED));
    case Kind::kRejected: {
      const bool by_consumer = happened.reason == emu::RejectReason::kConsumer;
      return Describe(
          std::move(happened.private_data),
          is_sidr ? Queue(RDMA_CM_EVENT_UNREACHABLE, by_consumer ? kSidrRejected : kSidrUnsupported)
                  : Queue(RDMA_CM_EVENT_REJECTED,
                          is_iwarp() ? -ECONNREFUSED : static_cast<int>(happened.reason)));
    }
    case Kind::kUnreachable:
      return void(Queue(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT));
    case Kind::kDisconnected:
      return void(Queue(RDMA_CM_EVENT_DISCONNECTED, happened.has_timed_out ? -ETIMEDOUT : 0));
    case Kind::kTimewaitExit:
      return void(Queue(RDMA_CM_EVENT_TIMEWAIT_EXIT));
    case Kind::kForced:
      Queue(static_cast<rdma_cm_event_type>(happened.forced.type), happened.forced.status)
          .is_forced = true;
      return;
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
  } else if (is_iwarp()) {
    // Once the two sides have agreed, Linux gives each depth in the other's field.
    const emu::ConnParams& shown =
        to.event == RDMA_CM_EVENT_ESTABLISHED ? connection_->params() : peer;
    to.param.conn = {data, size, shown.initiator_depth, shown.responder_resources};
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

absl::Status Id::CheckHasQp(const rdma_conn_param* parameters) const {
  if (ps != RDMA_PS_TCP || qp != nullptr || parameters != nullptr) return absl::OkStatus();
  return ErrnoError(EINVAL, "an id without a QP needs a conn_param, for its qp_num");
}

absl::Status Id::Connect(const rdma_conn_param* parameters) {
  FAUX_RETURN_IF_ERROR(CheckHasQp(parameters));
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
  connection_->ReportTimewaitExit();
  state_ = State::kActive;
  return absl::OkStatus();
}

absl::Status Id::Accept(const rdma_conn_param* parameters) {
  FAUX_ASSIGN_OR_RETURN(Qp * own_qp, FindQp());
  bool expects_rtu = false;
  const absl::Status sent = Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    // What Linux refuses costs the connection.
    if (state_ == State::kActive && own_qp == nullptr && qp_type != IBV_QPT_UD)
      connection_->Reject({}).IgnoreError();
    // Here no change of the QP fails first, and librdmacm gives it up once the kernel has refused.
    if (state_ == State::kActive && own_qp != nullptr && is_iwarp() &&
        emu::CheckConnParams(adapter(), ParamsFrom(parameters, own_qp)).ok()) {
      own_qp->Modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE).IgnoreError();
    }
    expects_rtu = qp_type != IBV_QPT_UD;
    return SendReply(parameters, own_qp);
  });
  return sent.ok() && expects_rtu ? Complete() : sent;
}

absl::Status Id::SendReply(const rdma_conn_param* parameters, Qp* own_qp) {
  FAUX_RETURN_IF_ERROR(CheckState(State::kPassive, "the id has no request to accept"));
  FAUX_RETURN_IF_ERROR(CheckHasQp(parameters));
  const emu::ConnParams params = ParamsFrom(parameters, own_qp);
  FAUX_RETURN_IF_ERROR(emu::CheckConnParams(adapter(), params));
  // CM-4: the QP's rights follow the request's depth, and its own depths the reply's.
  const absl::StatusOr<emu::QpChange> rights = ChangeTo(IBV_QPS_INIT);
  absl::Status status = connection_->SetParams(params);
  if (qp_type != IBV_QPT_UD && own_qp != nullptr && !is_iwarp()) {
    FAUX_RETURN_IF_ERROR(status);
    FAUX_RETURN_IF_ERROR(rights.status());
    FAUX_RETURN_IF_ERROR(Activate(*own_qp, *rights));
  }
  const bool was_accepted = std::exchange(is_accepted_, true);
  if (status.ok()) status = connection_->Accept(PrivateData(parameters));
  if (status.ok()) return status;
  // What Linux itself refuses also costs the request.
  is_accepted_ = was_accepted;
  if (own_qp != nullptr) own_qp->Modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE).IgnoreError();
  connection_->Reject({}).IgnoreError();
  return AsInLinux(status);
}

absl::Status Id::Reject(const void* private_data, size_t size, emu::RejectReason reason) {
  return Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (connection_ == nullptr) return ErrnoError(EINVAL, "the id has no request to reject");
    return connection_->Reject(Bytes(private_data, size), reason);
  });
}

absl::Status Id::ConfirmReply() {
  FAUX_ASSIGN_OR_RETURN(Qp * own_qp, FindQp());
  return Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    FAUX_RETURN_IF_ERROR(CheckState(State::kActive, "the id is being destroyed"));
    const absl::StatusOr<emu::QpChange> rights = ChangeTo(IBV_QPS_INIT);
    absl::Status status = rights.ok() ? Activate(*own_qp, *rights) : rights.status();
    if (status.ok()) status = connection_->Establish();
    if (!status.ok()) own_qp->Modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE).IgnoreError();
    return status;
  });
}

absl::Status Id::Establish() {
  if (qp != nullptr) return ErrnoError(EINVAL, "an id that has a QP is established by itself");
  return Run(emulator_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    absl::Status status = CheckState(State::kActive, "this must follow rdma_connect");
    if (status.ok()) status = connection_->Establish();
    // To Linux this is an accept, and one that fails rejects the connection.
    if (!status.ok() && connection_ != nullptr && qp_type != IBV_QPT_UD)
      connection_->Reject({}).IgnoreError();
    return status;
  });
}

absl::Status Id::Notify(ibv_event_type type) {
  if (type != IBV_EVENT_COMM_EST) return ErrnoError(EINVAL, "only IBV_EVENT_COMM_EST is of use");
  return Run(emulator_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (state_ == State::kListening && local_port_ != emu::kNoPort && is_iwarp())
      return absl::OkStatus();
    if (connection_ == nullptr) return ErrnoError(EINVAL, "the id has no connection");
    return is_iwarp() ? absl::OkStatus() : connection_->AssumeEstablished();
  });
}

// CM-5. As in Linux, it is no error if the connection has failed or ended already.
absl::Status Id::Disconnect() {
  if (verbs == nullptr) return ErrnoError(EINVAL, "the id is bound to no device");
  if (verbs->device->transport_type != IBV_TRANSPORT_IWARP) FailQp();
  bool expects_event = false;
  const absl::Status sent = Run(emulator_, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (state_ == State::kListening && !is_iwarp()) return absl::OkStatus();
    if (connection_ == nullptr) return ErrnoError(EINVAL, "the id has no connection");
    expects_event = connection_->Disconnect().ok() && !end_delivered_ && state_ != State::kRemoved;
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
  if (state_ == State::kListening && qp_type != IBV_QPT_UD)
    return ErrnoError(EINVAL, "an id that listens has no use for a QP");
  if (connection_ == nullptr && qp_type != IBV_QPT_UD) {
    // Until there is a peer, Linux has the attributes of INIT for any state.
    emu::QpChange change = emu::ReliableInit(0, device_port().number());
    change.attributes.qp_state = state;
    if (is_iwarp()) change.mask &= ~IBV_QP_PKEY_INDEX;
    return change;
  }
  if (state != IBV_QPS_INIT && state != IBV_QPS_RTR && state != IBV_QPS_RTS) {
    return ErrnoError(EINVAL, "an id has attributes only for INIT, RTR and RTS");
  }
  if (is_iwarp()) {
    if (state == IBV_QPS_RTS)
      return emu::QpChange{{.qp_state = state, .port_num = device_port().number()}, IBV_QP_PORT};
    return emu::QpChange{{.qp_state = state,
                          .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
                          .port_num = device_port().number()},
                         IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT};
  }
  if (qp_type == IBV_QPT_UD)
    return emu::DatagramStart(RDMA_UDP_QKEY, device_port().number())[state - IBV_QPS_INIT];
  const absl::StatusOr<emu::QpChange> found = connection_->AttributesFor(state);
  if (!found.ok()) return AsInLinux(found.status());
  emu::QpChange change = *found;
  change.attributes.timeout = ack_timeout_.value_or(change.attributes.timeout);
  change.attributes.ah_attr.grh.traffic_class = type_of_service_;
  return change;
}

absl::Status Id::Activate(Qp& own_qp, const emu::QpChange& rights) const {
  FAUX_RETURN_IF_ERROR(own_qp.Modify(rights.attributes, rights.mask));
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
