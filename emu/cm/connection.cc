#include "emu/cm/connection.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/newer_verbs.h"
#include "emu/cm/manager.h"
#include "emu/hca/node.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

using Kind = Message::Kind;

constexpr Time kResponseTimeout = AckTimeout(kResponseTimeoutCode);
constexpr Time kServiceTimeout = AckTimeout(kServiceTimeoutCode);

// What Linux takes on RoCE: half a second.
constexpr Time kTimewait = AckTimeout(17);
constexpr Time kListenerPollInterval = std::chrono::milliseconds(2);

// Scattered over the whole range, as real ones are, yet the same in every replay.
uint32_t FirstPsn(uint32_t management_qp, uint32_t id) {
  return ((id + ((management_qp - 1) << 5)) * 0x9e3779b1U) >> 8;
}

uint8_t AtMost(uint8_t value, uint32_t limit) { return std::min<uint32_t>(value, limit); }

}  // namespace

std::vector<std::byte> PrivateDataOf(const Message& message) {
  return {message.private_data.begin(), message.private_data.begin() + message.private_data_size};
}

absl::Status CheckConnParams(const Adapter& adapter, const ConnParams& params) {
  const Limits& limits = adapter.limits();
  FAUX_RETURN_IF_ERROR(CheckAtMost("responder_resources", params.responder_resources,
                                   "max_qp_rd_atom", limits.max_qp_rd_atom));
  return CheckAtMost("initiator_depth", params.initiator_depth, "max_qp_init_rd_atom",
                     limits.max_qp_init_rd_atom);
}

absl::StatusOr<size_t> FitPrivateData(const Adapter& adapter,
                                      std::span<const std::byte> private_data, size_t field_size) {
  if (adapter.profile().is_iwarp()) field_size = std::min(private_data.size(), kIwarpData);
  if (private_data.size() <= field_size) return field_size;
  return ErrnoError(EINVAL, "%d bytes of private data are more than the %d that fit",
                    private_data.size(), field_size);
}

void ReleaseConnection::operator()(Connection* connection) const { connection->Release(); }

Connection::Connection(ConnectionManager& manager, uint32_t id, const Route& route)
    : Timer(manager.node().timers()),
      manager_(manager),
      id_(id),
      route_(route),
      created_(manager.node().Now()),
      psn_(FirstPsn(manager.node().link().ManagementQp(HostOf(route.local_port)), id)),
      mtu_(port().mtu()) {}

Adapter& Connection::adapter() const { return *manager_.node().FindAdapter(route_.local_port); }

DevicePort& Connection::port() const { return adapter().port(PortNumberOf(route_.local_port)); }

absl::StatusOr<QpChange> Connection::AttributesFor(ibv_qp_state state) const {
  if (state_ > State::kEstablished)
    return ErrnoError(ECONNRESET, "the connection or the request has ended");
  // CM-4
  if (state == IBV_QPS_INIT) {
    const unsigned all = kAllRemoteAccess | (adapter().profile().features.flush ? kFlushRights : 0);
    return ReliableInit(params_.responder_resources > 0 ? all : unsigned{IBV_ACCESS_REMOTE_WRITE},
                        port().number());
  }
  if (state != IBV_QPS_RTR && state != IBV_QPS_RTS) {
    return ErrnoError(EINVAL, "a connection has attributes only for INIT, RTR and RTS");
  }
  if (state_ == State::kReqSent || state_ == State::kAwaitingListener) {
    return ErrnoError(EINVAL, "the peer has not replied yet");
  }
  if (state == IBV_QPS_RTR) {
    return QpChange{{.qp_state = state,
                     .path_mtu = mtu_,
                     .rq_psn = psn_,
                     .dest_qp_num = peer_params_.qp_number,
                     .ah_attr = port().PathTo(route_.remote_port),
                     .max_dest_rd_atomic = params_.responder_resources},
                    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER};
  }
  const ConnParams& requester = is_requester_ ? params_ : peer_params_;
  return QpChange{{.qp_state = state,
                   .sq_psn = peer_psn_,
                   .max_rd_atomic = params_.initiator_depth,
                   .timeout = AtMost(requester.ack_timeout, 31),
                   .retry_cnt = AtMost(requester.retry_count, 7),
                   .rnr_retry = AtMost(peer_params_.rnr_retry_count, 7)},
                  IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                      IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
}

absl::Status Connection::Activate(QueuePair& qp, std::optional<uint8_t> rnr_retry) const {
  for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS}) {
    FAUX_ASSIGN_OR_RETURN(QpChange change, AttributesFor(state));
    change.attributes.rnr_retry = rnr_retry.value_or(change.attributes.rnr_retry);
    FAUX_RETURN_IF_ERROR(qp.Modify(change.attributes, change.mask));
  }
  return absl::OkStatus();
}

absl::Status Connection::SetParams(const ConnParams& params) {
  if (is_requester_ || (state_ != State::kReqReceived && state_ != State::kClosed)) {
    return ErrnoError(EINVAL, "there is no request to answer");
  }
  FAUX_RETURN_IF_ERROR(CheckConnParams(adapter(), params));
  params_ = params;
  // MPA agrees on the depths. InfiniBand leaves that to the programs.
  if (is_iwarp())
    params_.initiator_depth = std::min(params.initiator_depth, peer_params_.responder_resources);
  return absl::OkStatus();
}

absl::Status Connection::Accept(std::span<const std::byte> private_data) {
  FAUX_ASSIGN_OR_RETURN(
      const size_t field_size,
      FitPrivateData(adapter(), private_data, is_sidr() ? kSidrRepData : kRepData));
  if (state_ == State::kClosed && last_sent_.kind == Kind::kMra) {
    return ErrnoError(ECONNRESET, "the request has been withdrawn");
  }
  if (state_ != State::kReqReceived) return ErrnoError(EINVAL, "there is no request to accept");
  FAUX_RETURN_IF_ERROR(adapter().Admit("rdma_accept", params_.qp_number));
  if (is_iwarp()) {
    FAUX_RETURN_IF_ERROR(CheckIdleQp(adapter(), params_.qp_number));
    HoldQp();
    FAUX_RETURN_IF_ERROR(StartQp());
  }
  const Message reply = Compose(Kind::kRep, private_data, field_size);
  if (is_sidr()) {
    Send(reply);
    Enter(State::kClosed);
  } else {
    SendUntilAnswered(reply, State::kRepSent);
  }
  return absl::OkStatus();
}

absl::Status Connection::Reject(std::span<const std::byte> private_data, RejectReason reason) {
  FAUX_ASSIGN_OR_RETURN(
      const size_t field_size,
      FitPrivateData(adapter(), private_data, is_sidr() ? kSidrRepData : kRejData));
  if (is_sidr() || is_iwarp() ? state_ != State::kReqReceived : state_ >= State::kEstablished) {
    return ErrnoError(EINVAL, "there is no request or reply to reject");
  }
  Message reject = Compose(Kind::kRej, private_data, field_size);
  reject.reason = reason;
  Send(reject);
  Enter(State::kClosed);
  return absl::OkStatus();
}

absl::Status Connection::Establish() {
  if (state_ != State::kRepReceived)
    return ErrnoError(EINVAL, "there is no REP to answer with an RTU");
  Send(Compose(Kind::kRtu));
  BecomeEstablished(std::nullopt);
  return absl::OkStatus();
}

void Connection::BecomeEstablished(std::optional<CmEvent> event) {
  Enter(State::kEstablished);
  if (event.has_value()) Notify(*std::move(event));
  if (Interceptor* interceptor = manager_.node().interceptor()) {
    if (const auto forced = interceptor->OnEstablished(route_.local_port, qp_number()))
      Force(*forced);
  }
  // Its QP has stopped meanwhile.
  if (is_iwarp() && FindOwnQp() == nullptr) Disconnect().IgnoreError();
}

absl::Status Connection::AssumeEstablished() {
  if (state_ == State::kEstablished) return ErrnoError(EISCONN, "the connection is established");
  if (state_ != State::kRepSent) return ErrnoError(EINVAL, "no RTU is awaited");
  BecomeEstablished(CmEvent{.kind = CmEvent::Kind::kEstablished});
  return absl::OkStatus();
}

absl::Status Connection::Disconnect() {
  if (state_ < State::kEstablished || state_ == State::kClosed) {
    return ErrnoError(EINVAL, "there is no connection to end");
  }
  if (state_ == State::kDreqReceived) {
    Send(Compose(Kind::kDrep));
    Enter(State::kTimewait);
  }
  if (state_ != State::kEstablished) return absl::OkStatus();
  Message request = Compose(Kind::kDreq);
  request.abnormal = broken_ ? 1 : 0;
  SendUntilAnswered(request, State::kDreqSent);
  return absl::OkStatus();
}

void Connection::StartAsRequester(const ConnParams& params, std::span<const std::byte> private_data,
                                  size_t field_size) {
  is_requester_ = true;
  params_ = params;
  if (is_iwarp()) HoldQp();
  const Interceptor* interceptor = manager_.node().interceptor();
  if (manager_.node().link().is_shared() &&
      (interceptor == nullptr || !interceptor->DeniesGrace())) {
    grace_end_ = manager_.node().Now() +
                 std::chrono::milliseconds(adapter().profile().quirks.listen_grace_ms);
  }
  last_sent_ = Compose(Kind::kReq, private_data, field_size);
  SendReq();
}

void Connection::SendReq() { SendUntilAnswered(last_sent_, State::kReqSent); }

void Connection::StartAsResponder(uint32_t requester_qp, const Message& request) {
  peer_qp_ = requester_qp;
  peer_transaction_id_ = request.transaction_id;
  LearnPeer(request);
  Enter(State::kReqReceived);
  Send(Compose(Kind::kMra));
}

void Connection::LearnPeer(const Message& message) {
  peer_id_ = message.source_id;
  peer_params_ = message.params;
  peer_psn_ = message.psn;
  mtu_ = std::min(mtu_, static_cast<ibv_mtu>(message.mtu));
  params_.responder_resources =
      AtMost(peer_params_.initiator_depth, adapter().limits().max_qp_rd_atom);
  params_.initiator_depth =
      AtMost(peer_params_.responder_resources, adapter().limits().max_qp_init_rd_atom);
}

void Connection::Receive(const Message& message) {
  if (message.source_id != 0 && std::exchange(in_grace_, false)) {
    manager_.node().observers().Tell(&Observer::OnLateListener, route_);
  }
  switch (message.kind) {
    case Kind::kReq:
      if (state_ == State::kReqReceived || state_ == State::kRepSent || state_ == State::kClosed) {
        manager_.Send(route_, peer_qp_, last_sent_);
      }
      return;
    case Kind::kMra:
      return OnMra(message);
    case Kind::kRep:
      return OnRep(message);
    case Kind::kRtu:
      if (state_ == State::kRepSent) AssumeEstablished().IgnoreError();
      return;
    case Kind::kRej:
      return OnRej(message);
    case Kind::kDreq:
      return OnDreq(message);
    case Kind::kDrep:
      if (state_ == State::kDreqSent) EndWithDisconnect({});
      if (state_ == State::kDreqReceived) Enter(State::kTimewait);
      return;
  }
}

// CM-1. An MRA makes each remaining try wait longer, but adds no tries. SIDR has no MRA on
// hardware.
void Connection::OnMra(const Message& mra) {
  if (state_ != State::kReqSent && state_ != State::kRepSent) return;
  if (state_ == State::kReqSent) last_sent_.destination_id = peer_id_ = mra.source_id;
  if (retries_ == 0 || is_sidr() || std::exchange(has_mra_, true)) return;
  StartTimer(manager_.node().DeadlineAfter(kServiceTimeout));
}

void Connection::OnRep(const Message& reply) {
  switch (state_) {
    case State::kReqSent:
    case State::kAwaitingListener:
      LearnPeer(reply);
      Enter(is_sidr() ? State::kClosed : State::kRepReceived);
      if (is_iwarp()) return ConfirmIwarpReply(reply);
      return Notify({.kind = is_sidr() ? CmEvent::Kind::kEstablished : CmEvent::Kind::kReply,
                     .private_data = PrivateDataOf(reply)});
    case State::kRepReceived:
      return Send(Compose(Kind::kMra));
    case State::kEstablished:
      return Send(Compose(Kind::kRtu));
    case State::kClosed:
      if (!is_sidr()) Refuse(RejectReason::kStale);
      return;
    default:
      return;
  }
}

void Connection::ConfirmIwarpReply(const Message& reply) {
  if (const absl::Status started = StartQp(); !started.ok()) {
    Explain(absl::StrCat("has failed: ", started.message()));
    Refuse(RejectReason::kConsumer);
    return Notify(
        {.kind = CmEvent::Kind::kRejected, .reason = RejectReason::kConsumer, .abnormal = true});
  }
  Send(Compose(Kind::kRtu));
  BecomeEstablished(
      CmEvent{.kind = CmEvent::Kind::kEstablished, .private_data = PrivateDataOf(reply)});
}

void Connection::OnRej(const Message& reject) {
  // A fault rule may give that reason too, but for a connection that the peer has made.
  const bool found_no_listener =
      reject.reason == RejectReason::kNoListener && reject.source_id == 0;
  switch (state_) {
    case State::kEstablished:
    case State::kDreqSent:
      // The peer gave up before our RTU reached it.
      if (found_no_listener) return;
      break;
    case State::kAwaitingListener:
    case State::kDreqReceived:
    case State::kTimewait:
    case State::kDisconnected:
    case State::kClosed:
      return;
    default:
      break;
  }
  if (found_no_listener) {
    // It answers an earlier copy of a request that has since found its listener.
    if (peer_has_answered()) return;
    if (const Time now = manager_.node().Now(); now < grace_end_) {
      in_grace_ = true;
      Enter(State::kAwaitingListener);
      return StartTimer(now + kListenerPollInterval);
    }
  }
  if (state_ == State::kReqSent) ExplainRefusal(reject);
  Enter(State::kClosed);
  Notify({.kind = CmEvent::Kind::kRejected,
          .reason = reject.reason,
          .abnormal = reject.abnormal != 0,
          .private_data = PrivateDataOf(reject)});
}

void Connection::ExplainRefusal(const Message& reject) const {
  if (reject.reason == RejectReason::kNoListener)
    return Explain("was rejected: nothing listens there");
  if (reject.reason == RejectReason::kInvalidMtu && is_remote())
    return Explain("was rejected: the peer's MTU is smaller; give both interfaces the same");
  Explain(absl::StrFormat("was rejected with status %d: %s", static_cast<int>(reject.reason),
                          reject.abnormal != 0
                              ? "the listener has dropped the request, or has ended"
                              : "the listening program has refused it"));
}

void Connection::Explain(absl::string_view outcome) const {
  manager_.node().observers().Explain(absl::StrFormat(
      "%s: the connection %s %s %s", adapter().label(), is_requester_ ? "to" : "from",
      (is_requester_ ? route_.remote : route_.remote.WithPort(0)).ToString(), outcome));
}

// CM-5: the DREP waits for our own side to disconnect.
void Connection::OnDreq(const Message& request) {
  peer_transaction_id_ = request.transaction_id;
  if (has_ended()) return void(manager_.Send(route_, peer_qp_, Compose(Kind::kDrep)));
  // Otherwise it is a repeat, or the peer's REP is lost or late and it will send the DREQ again.
  if (state_ < State::kRepSent || state_ == State::kDreqReceived) return;
  if (state_ == State::kRepSent)
    Notify({.kind = CmEvent::Kind::kEstablished, .is_implied = !is_iwarp()});
  Enter(State::kDreqReceived);
  if (released_) return Disconnect().IgnoreError();
  Notify({.kind = CmEvent::Kind::kDisconnected, .abnormal = request.abnormal != 0});
  // TCP closes the other half by itself.
  if (is_iwarp()) Disconnect().IgnoreError();
}

void Connection::EndWithDisconnect(CmEvent event) {
  Enter(State::kTimewait);
  event.kind = CmEvent::Kind::kDisconnected;
  Notify(std::move(event));
}

// CM-5: does what the DREQ, DREP or REJ would, which Linux sends for a process that has died.
void Connection::OnPeerLost() {
  if (state_ == State::kEstablished) return OnDreq({.abnormal = 1});
  if (state_ == State::kDreqSent) return EndWithDisconnect({});
  OnRej({.reason = peer_has_answered() ? RejectReason::kConsumer : RejectReason::kNoListener,
         .abnormal = 1});
}

bool Connection::IsCutOutbound() const {
  const Interceptor* interceptor = manager_.node().interceptor();
  return interceptor != nullptr && interceptor->IsCut(manager_.HeaderFor(route_, peer_qp_));
}

bool Connection::IsCutInbound() const {
  const Interceptor* interceptor = manager_.node().interceptor();
  return interceptor != nullptr &&
         interceptor->IsCut(ReplyTo(manager_.HeaderFor(route_, peer_qp_), Opcode::kManagement));
}

bool Connection::HasPeerCrashed() const {
  const Interceptor* interceptor = manager_.node().interceptor();
  return interceptor != nullptr &&
         interceptor->HasCrashedSince(HostOf(route_.remote_port), created_);
}

void Connection::OnTimer() {
  if (state_ == State::kAwaitingListener) return SendReq();
  if (is_only_lingering()) return manager_.Forget(*this);
  if (state_ == State::kTimewait) {
    Enter(State::kDisconnected);
    return Notify({.kind = CmEvent::Kind::kTimewaitExit});
  }
  if (retries_++ < kMaxCmRetries) return Resend();
  if (state_ == State::kDreqSent) {
    if (!released_)
      Explain(
          "has ended without an answer; does the peer call rdma_disconnect when it gets "
          "DISCONNECTED?");
    return EndWithDisconnect({.abnormal = true, .has_timed_out = true});
  }
  Explain(is_requester_ && peer_has_answered()
              ? "is unreachable: the listening program neither accepted nor rejected it"
              : "is unreachable: there was no answer");
  Refuse(RejectReason::kWithdrawn);
  Notify({.kind = CmEvent::Kind::kUnreachable});
}

void Connection::Release() {
  handler_ = nullptr;
  released_ = true;
  switch (state_) {
    case State::kReqSent:
    case State::kAwaitingListener:
      return Refuse(RejectReason::kWithdrawn);
    case State::kRepReceived:
    case State::kReqReceived:
    case State::kRepSent:
      return Refuse(RejectReason::kConsumer);
    case State::kEstablished:
    case State::kDreqReceived:
      return Disconnect().IgnoreError();
    case State::kDreqSent:
      return;
    default:
      return Enter(state_);
  }
}

Message Connection::Compose(Kind kind, std::span<const std::byte> private_data,
                            size_t field_size) const {
  const Kind answers = state_ == State::kReqReceived
                           ? Kind::kReq
                           : (state_ == State::kRepReceived ? Kind::kRep : kind);
  Message message = {.kind = kind,
                     .space = route_.space,
                     .mtu = static_cast<uint8_t>(mtu_),
                     .private_data_size = static_cast<uint8_t>(field_size),
                     .answers = answers,
                     .source_id = id_,
                     .destination_id = peer_id_,
                     .transaction_id = peer_transaction_id_,
                     .psn = psn_,
                     .params = params_,
                     .peer_qp_number = peer_params_.qp_number,
                     .source = route_.local,
                     .destination = route_.remote};
  std::ranges::copy(private_data, message.private_data.begin());
  return message;
}

Message Connection::ComposeRefusal(RejectReason reason) const {
  Message reject =
      Compose(Kind::kRej, {}, *FitPrivateData(adapter(), {}, is_sidr() ? kSidrRepData : kRejData));
  reject.reason = reason;
  reject.abnormal = 1;
  return reject;
}

void Connection::Refuse(RejectReason reason) {
  Send(ComposeRefusal(reason));
  Enter(State::kClosed);
}

void Connection::Send(const Message& message) {
  last_sent_ = message;
  manager_.Send(route_, peer_qp_, message);
}

void Connection::SendUntilAnswered(const Message& message, State state) {
  last_sent_ = message;
  retries_ = 0;
  has_mra_ = false;
  Enter(state);
  Resend();
}

void Connection::Resend() {
  StartTimer(manager_.node().DeadlineAfter(has_mra_ ? kServiceTimeout : kResponseTimeout));
  // A listener may have started since the last try.
  if (state_ == State::kReqSent && !peer_has_answered()) peer_qp_ = manager_.FindListenerQp(route_);
  if (manager_.Send(route_, peer_qp_, last_sent_) || route_.remote_port == kNoPort) return;
  // The process is gone. Its host answers in its place, if it can hear us and be heard.
  if (!IsCutOutbound() && !IsCutInbound()) OnPeerLost();
}

void Connection::Enter(State state) {
  state_ = state;
  StopTimer();
  if (state > State::kEstablished && is_iwarp()) LetGoOfQp();
  if (is_remote()) {
    PrepareForDeath();
    manager_.NoteStateOfRemote(*this);
  }
  if (!released_ && state == State::kTimewait && reports_timewait_exit_ && !is_iwarp()) {
    StartTimer(manager_.node().DeadlineAfter(kTimewait));
  }
  if (!is_only_lingering()) return;
  // A responder is kept for as long as the REQ may be repeated, or that would look like a new one.
  const Time linger = is_requester_ ? Time() : (kMaxCmRetries + 1) * kResponseTimeout;
  StartTimer(manager_.node().DeadlineAfter(linger));
}

void Connection::Notify(CmEvent event) {
  if (handler_) handler_(std::move(event));
}

}  // namespace fauxband::emu
