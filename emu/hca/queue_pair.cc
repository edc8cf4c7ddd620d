#include "emu/hca/queue_pair.h"

#include <cassert>

#include "absl/strings/str_cat.h"
#include "base/verbs_names.h"
#include "emu/hca/adapter.h"
#include "emu/hca/capacity.h"
#include "emu/hca/node.h"
#include "emu/hca/qp_states.h"

namespace fauxband::emu {
namespace {

absl::Status CheckSpec(const Adapter& adapter, const QueuePair::Spec& spec) {
  if (spec.type == IBV_QPT_UC) {
    FAUX_RETURN_IF_ERROR(adapter.Require(&Features::uc, "UC QPs"));
  } else if (spec.type == IBV_QPT_UD) {
    FAUX_RETURN_IF_ERROR(adapter.Require(&Features::ud, "UD QPs"));
  } else if (spec.type != IBV_QPT_RC) {
    return ErrnoError(EOPNOTSUPP, "the device has no QPs of type %d", spec.type);
  }
  if (spec.send_cq == nullptr || spec.receive_cq == nullptr) {
    return ErrnoError(EINVAL, "a QP needs a send CQ and a receive CQ");
  }
  if (&spec.send_cq->adapter() != &adapter || &spec.receive_cq->adapter() != &adapter ||
      (spec.srq != nullptr && &spec.srq->pd().adapter() != &adapter)) {
    return ErrnoError(EINVAL, "a CQ or the SRQ is on another device than the PD");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<QueuePair>> QueuePair::Create(ProtectionDomain& pd, Spec spec) {
  Adapter& adapter = pd.adapter();
  if (spec.srq != nullptr) spec.capacity.max_recv_wr = spec.capacity.max_recv_sge = 0;
  FAUX_RETURN_IF_ERROR(CheckSpec(adapter, spec));
  FAUX_ASSIGN_OR_RETURN(spec.capacity, GrantCapacity(adapter.profile(), spec.type, spec.capacity));
  FAUX_RETURN_IF_ERROR(adapter.Admit("ibv_create_qp"));
  FAUX_ASSIGN_OR_RETURN(Quota::Share quota, adapter.quotas().qp.Take());
  const std::optional<uint32_t> number = spec.number ? spec.number : adapter.qps().FindFree(1);
  if (!number.has_value()) return ErrnoError(ENOMEM, "no QP number is free");
  if (adapter.qps().Find(*number) != nullptr)
    return ErrnoError(EEXIST, "qp 0x%06x exists", *number);
  std::unique_ptr<QueuePair> qp(new QueuePair(pd, std::move(spec), *number, std::move(quota)));
  FAUX_RETURN_IF_ERROR(qp->locked_.Resize(BytesOfQp(adapter.profile(), qp->attributes_.cap)));
  if (adapter.profile().is_iwarp()) {
    // IW-1: iWARP has no RESET.
    const QpChange idle = ReliableInit(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
    FAUX_RETURN_IF_ERROR(qp->Apply(idle.attributes, idle.mask));
    // Linux compares a path with the port that the program has set.
    qp->attributes_.port_num = 0;
  }
  return qp;
}

QueuePair::QueuePair(ProtectionDomain& pd, Spec spec, uint32_t number, Quota::Share quota)
    : pd_(&pd),
      adapter_(pd.adapter()),
      node_(adapter_.node()),
      observers_(adapter_.node().observers()),
      quota_(std::move(quota)),
      send_cq_(spec.send_cq),
      receive_cq_(spec.receive_cq),
      srq_(spec.srq),
      on_event_(std::move(spec.on_event)),
      number_(number),
      type_(spec.type),
      attributes_{.cap = spec.capacity},
      port_(&adapter_.port()),
      sends_(accessor(), spec.type, spec.capacity, spec.signal_all),
      receives_(adapter_.profile().quirks, spec.capacity.max_recv_wr, spec.capacity.max_recv_sge) {
  taken_.list.reserve(srq_ ? srq_->attributes().max_sge : receives_.max_segments());
  adapter().qps().Add(number_, *this);
}

QueuePair::~QueuePair() {
  observers_.Tell(&Observer::OnDestroy, *this);
  Reset();
  EndStream();
  adapter().qps().Remove(number_);
  if (type_ == IBV_QPT_UD) adapter().multicast_groups().DetachAll(*this);
}

std::string QueuePair::name() const {
  return absl::StrFormat("%s qp 0x%06x", adapter().label(), number_);
}

std::string QueuePair::peer_name() const {
  const Topology& topology = node_.topology();
  const bool is_placed =
      IsRemote(peer_port_) || (topology.has_many_hosts() && peer_port_ != kNoPort);
  return absl::StrFormat("%sqp 0x%06x", is_placed ? topology.NameOfPort(peer_port_) + " " : "",
                         attributes_.dest_qp_num);
}

ibv_qp_attr QueuePair::Query() const {
  ibv_qp_attr result = attributes_;
  result.cur_qp_state = state();
  if (requester_ != nullptr) result.sq_psn = requester_->next_psn();
  if (responder_ != nullptr) result.rq_psn = responder_->expected_psn();
  return result;
}

bool QueuePair::PromiseDataInOrder() {
  if (node_.interceptor() != nullptr && node_.interceptor()->MayScramble(*this)) return false;
  node_.dma().PromiseOrder();
  return true;
}

absl::Status QueuePair::Modify(const ibv_qp_attr& attributes, int mask) {
  FAUX_RETURN_IF_ERROR(adapter().Admit("ibv_modify_qp", number_));
  return adapter().profile().is_iwarp() ? ModifyOnIwarp(attributes, mask) : Apply(attributes, mask);
}

// IW-1. Drivers ignore the other attributes, and the states that iWARP lacks.
absl::Status QueuePair::ModifyOnIwarp(const ibv_qp_attr& attributes, int mask) {
  if ((mask & IBV_QP_PORT) != 0) FAUX_RETURN_IF_ERROR(adapter().CheckPort(attributes.port_num));
  FAUX_RETURN_IF_ERROR(CheckAttributes(adapter(), attributes, mask & IBV_QP_ALT_PATH));
  if ((mask & IBV_QP_AV) != 0)
    FAUX_RETURN_IF_ERROR(adapter().CheckPort(attributes.ah_attr.port_num));
  // Going to RTR, a path must start at the QP's port. Otherwise it sets that port.
  const bool goes_to_rtr = (mask & IBV_QP_STATE) != 0 && attributes.qp_state == IBV_QPS_RTR;
  if (goes_to_rtr || (mask & IBV_QP_PORT) != 0)
    FAUX_RETURN_IF_ERROR(CheckPathPort(attributes, goes_to_rtr ? mask & ~IBV_QP_PORT : mask));
  const bool moves = (mask & IBV_QP_STATE) != 0 && state() != IBV_QPS_ERR;
  const ibv_qp_state next = moves ? attributes.qp_state : state();
  if (next == IBV_QPS_RTS && state() != IBV_QPS_RTS) {
    return ErrnoError(EINVAL, "on iWARP only rdma_connect and rdma_accept take a QP to RTS");
  }
  if ((mask & IBV_QP_AV) != 0) attributes_.port_num = attributes.ah_attr.port_num;
  if ((mask & IBV_QP_PORT) != 0) attributes_.port_num = attributes.port_num;
  const bool closes = state() == IBV_QPS_RTS && (next == IBV_QPS_SQD || next == IBV_QPS_SQE);
  if (moves && (next == IBV_QPS_ERR || closes)) Enter(IBV_QPS_ERR);
  return absl::OkStatus();
}

absl::Status QueuePair::Apply(const ibv_qp_attr& attributes, int mask) {
  const ibv_qp_state next = (mask & IBV_QP_STATE) != 0 ? attributes.qp_state : state();
  // Linux looks at a path first, and its errors have other numbers.
  if ((mask & IBV_QP_AV) != 0 && (next != IBV_QPS_RTR || state() != IBV_QPS_RESET)) {
    if (next == IBV_QPS_RTR) FAUX_RETURN_IF_ERROR(CheckPathPort(attributes, mask & ~IBV_QP_PORT));
    FAUX_RETURN_IF_ERROR(adapter().CheckPath(attributes.ah_attr));
  }
  FAUX_RETURN_IF_ERROR(CheckTransition(type_, state(), next, mask));
  if ((mask & IBV_QP_CUR_STATE) != 0 && attributes.cur_qp_state != state()) {
    return ErrnoError(EINVAL, "cur_qp_state is %s, but the QP is in %s",
                      StateName(attributes.cur_qp_state), StateName(state()));
  }
  if (next == IBV_QPS_SQD && attributes_.sq_draining != 0) {
    return ErrnoError(EINVAL, "the send queue is still draining");
  }
  FAUX_RETURN_IF_ERROR(CheckAttributes(adapter(), attributes, mask));
  FAUX_RETURN_IF_ERROR(CheckPathPort(attributes, mask));
  if ((mask & IBV_QP_MAX_DEST_RD_ATOMIC) != 0) {
    FAUX_RETURN_IF_ERROR(CheckResponderResources(attributes.max_dest_rd_atomic));
    adapter().responder_resources() +=
        attributes.max_dest_rd_atomic - attributes_.max_dest_rd_atomic;
  }
  if (state() == IBV_QPS_RTS) attributes_.en_sqd_async_notify = 0;
  CopyAttributes(attributes, mask, attributes_);
  if ((mask & IBV_QP_PORT) != 0) port_ = &adapter().port(attributes_.port_num);
  if ((mask & IBV_QP_AV) != 0) peer_port_ = port_->Route(attributes_.ah_attr);
  addressed_ = {.source_qp = number_,
                .destination_qp = attributes_.dest_qp_num,
                .pkey = DevicePort::Pkey(attributes_.pkey_index),
                .service = static_cast<uint8_t>(type_),
                .mtu = static_cast<uint8_t>(attributes_.path_mtu),
                .source_port = port_->id(),
                .destination_port = peer_port_,
                .service_level = attributes_.ah_attr.sl,
                // Each frame then frees its part of the window.
                .wants_ack = IsRemote(peer_port_)};
  NoteRetries(0);
  if ((mask & IBV_QP_AV) != 0 && requester_ != nullptr) requester_->FollowPath();
  if (next != state()) Enter(next);
  return absl::OkStatus();
}

absl::Status QueuePair::CheckResponderResources(uint8_t wanted) const {
  const uint64_t others = adapter().responder_resources() - attributes_.max_dest_rd_atomic;
  const uint32_t limit = adapter().limits().max_res_rd_atom;
  if (limit == 0 || others + wanted <= limit) return absl::OkStatus();
  return ErrnoError(
      EINVAL,
      "max_dest_rd_atomic is %d, and other QPs have %d of the device's max_res_rd_atom = %d",
      wanted, others, limit);
}

// As Linux does, refuses a path that starts at another port than the QP's.
absl::Status QueuePair::CheckPathPort(const ibv_qp_attr& attributes, int mask) const {
  const uint8_t own = (mask & IBV_QP_PORT) != 0 ? attributes.port_num : attributes_.port_num;
  if ((mask & IBV_QP_AV) == 0 || attributes.ah_attr.port_num == own) return absl::OkStatus();
  return ErrnoError(EINVAL, "ah_attr.port_num is %d, but the QP is on port %d",
                    attributes.ah_attr.port_num, own);
}

absl::Status QueuePair::CheckResize(uint32_t send_depth, uint32_t receive_depth) const {
  ibv_qp_cap capacity = attributes_.cap;
  capacity.max_send_wr = send_depth;
  capacity.max_recv_wr = receive_depth;
  FAUX_RETURN_IF_ERROR(GrantCapacity(adapter().profile(), type_, capacity).status());
  if (srq_ && receive_depth != 0) return ErrnoError(EINVAL, "the QP receives from an SRQ");
  if (send_depth < sends_.slots_taken()) {
    return ErrnoError(EINVAL, "%d send slots are taken, more than %d", sends_.slots_taken(),
                      send_depth);
  }
  return receives_.CheckResize(receive_depth);
}

absl::Status QueuePair::Resize(uint32_t send_depth, uint32_t receive_depth) {
  FAUX_RETURN_IF_ERROR(CheckResize(send_depth, receive_depth));
  sends_.Resize(attributes_.cap.max_send_wr = send_depth);
  receives_.Resize(attributes_.cap.max_recv_wr = receive_depth);
  return absl::OkStatus();
}

[[gnu::cold, gnu::noinline]] void QueuePair::Enter(ibv_qp_state state) {
  const ibv_qp_state previous = std::exchange(attributes_.qp_state, state);
  observers_.Tell(&Observer::OnStateChange, *this, previous);
  attributes_.sq_draining = state == IBV_QPS_SQD ? 1 : 0;
  const bool reliable = type_ == IBV_QPT_RC;
  switch (state) {
    case IBV_QPS_RESET:
      return Reset();
    case IBV_QPS_RTR:
      responder_ = reliable ? MakeReliableResponder(*this) : MakeUnreliableResponder(*this);
      return;
    case IBV_QPS_RTS:
      if (requester_ == nullptr) {
        requester_ = reliable ? MakeReliableRequester(*this) : MakeUnreliableRequester(*this);
      }
      return Schedule();
    case IBV_QPS_SQD:
      return Schedule();
    case IBV_QPS_SQE:
      return FlushSends();
    case IBV_QPS_ERR:
      if (responder_ != nullptr) responder_->Abandon();
      FlushSends();
      FlushReceives();
      if (srq_ && !adapter().profile().is_iwarp()) Raise(IBV_EVENT_QP_LAST_WQE_REACHED);
      return EndStream();
    default:
      return;
  }
}

void QueuePair::EndStream() {
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->OnQpStopped(!failure_.empty());
}

void QueuePair::Reset() {
  if (responder_ != nullptr) responder_->Abandon();
  requester_.reset();
  responder_.reset();
  send_cq_->Purge(number_);
  if (receive_cq_.get() != send_cq_.get()) receive_cq_->Purge(number_);
  sends_.Clear();
  if (holds_receive_) --held_receive_slots();
  receives_.Clear();
  adapter().responder_resources() -= attributes_.max_dest_rd_atomic;
  attributes_ = {.cap = attributes_.cap};
  peer_port_ = kNoPort;
  holds_receive_ = heard_from_peer_ = cq_overran_ = false;
  next_psn_from_wire_.reset();
  failure_.clear();
}

[[gnu::cold, gnu::noinline]] void QueuePair::ExplainWaitForInitiator() const {
  observers_.Explain(absl::StrCat(
      name(), ": its requests wait, since on iWARP the side that connects must send first"));
}

template <typename Post>
absl::Status QueuePair::PostToSendQueue(Post post) {
  FAUX_RETURN_IF_ERROR(adapter().Admit("ibv_post_send", number_));
  if (!TraitsOf(state()).takes_sends) {
    if (adapter().profile().quirks.drops_early_sends) return absl::OkStatus();
    return ErrnoError(EINVAL, "the QP is in %s; sends may be posted from RTS on",
                      StateName(state()));
  }
  const size_t first = sends_.size();
  FAUX_RETURN_IF_ERROR(post());
  for (size_t position = first; !observers_.empty() && position < sends_.size(); ++position) {
    observers_.Tell(&Observer::OnSendPosted, *this, position);
  }
  if (TraitsOf(state()).flushes_sends) FlushSends();
  if (must_hear_first_ && first == 0 && !sends_.empty()) ExplainWaitForInitiator();
  Interceptor* interceptor = node_.interceptor();
  if (interceptor == nullptr || !interceptor->DefersSends(*this)) Schedule();
  return absl::OkStatus();
}

[[gnu::flatten]] absl::Status QueuePair::PostSend(const ibv_send_wr& request) {
  return PostToSendQueue([&] { return sends_.Post(request); });
}

absl::Status QueuePair::PostSends(std::span<const ibv_send_wr> requests) {
  return PostToSendQueue([&] { return sends_.PostAll(requests); });
}

absl::Status QueuePair::PostBind(uint64_t wr_id, unsigned flags, const Binding& binding) {
  return PostToSendQueue([&] { return sends_.PostBind(wr_id, flags, binding); });
}

[[gnu::flatten]] absl::Status QueuePair::PostReceive(const ibv_recv_wr& request) {
  FAUX_RETURN_IF_ERROR(adapter().Admit("ibv_post_recv", number_));
  if (srq_) return ErrnoError(EINVAL, "the QP receives from an SRQ; post there");
  if (state() == IBV_QPS_RESET) {
    return ErrnoError(EINVAL, "the QP is in RESET; receives may be posted from INIT on");
  }
  FAUX_RETURN_IF_ERROR(receives_.Post(request));
  observers_.Tell(&Observer::OnReceivePosted, *this, request);
  if (state() == IBV_QPS_ERR) FlushReceives();
  return absl::OkStatus();
}

bool QueuePair::Admits(const Header& header) {
  if (!TraitsOf(state()).takes_packets || header.service != type_) return false;
  if (header.opcode == Opcode::kProbeEcho) return true;
  if (header.destination_qp != kMulticastQp && header.destination_port != port_->id()) return false;
  if (type_ != IBV_QPT_UD && header.source_port != peer_port_) return false;
  if (!DevicePort::PkeysMatch(header.pkey, addressed_.pkey)) {
    ++port_->counters().bad_pkey;
    return false;
  }
  return true;
}

[[gnu::cold, gnu::noinline]] void QueuePair::OnFirstRequest() {
  heard_from_peer_ = true;
  if (state() == IBV_QPS_RTR && type_ != IBV_QPT_UD) Raise(IBV_EVENT_COMM_EST);
  if (std::exchange(must_hear_first_, false)) Schedule();
}

void QueuePair::Receive(const Frame& frame) {
  if (!Admits(frame.header)) return;
  assert(responder_ != nullptr);
  if (frame.header.opcode != Opcode::kProbeEcho)
    port_->CountReceived(frame.packets(), frame.header.payload_size);
  if (IsRequest(frame.header.opcode)) {
    if (!heard_from_peer_) OnFirstRequest();
    responder_->Receive(frame);
  } else if (requester_ != nullptr) {
    requester_->Receive(frame);
  }
  FailIfCqOverran();
}

void QueuePair::Transmit() {
  if (responder_ != nullptr) responder_->Transmit();
  if (!sends_.empty() && TraitsOf(state()).transmits && !must_hear_first_) requester_->Transmit();
  if (attributes_.sq_draining != 0 && !requester_->is_busy()) {
    attributes_.sq_draining = 0;
    if (attributes_.en_sqd_async_notify != 0) Raise(IBV_EVENT_SQ_DRAINED);
  }
  FailIfCqOverran();
}

bool QueuePair::DeferProbe(const Header& probe) {
  return responder_ != nullptr && responder_->DeferProbe(probe);
}

std::string QueuePair::WhyUnanswered(const Header& probe) const {
  if (type_ != IBV_QPT_RC) return "that QP is not of type RC";
  if (!TraitsOf(state()).takes_packets) {
    return absl::StrCat("that QP is in ", StateName(state()));
  }
  if (probe.destination_port != port_->id()) {
    return absl::StrCat("that QP is on port ", port_->number());
  }
  if (peer_port_ == kNoPort) return "the ah_attr of that QP leads to no device";
  if (probe.source_qp != attributes_.dest_qp_num || probe.source_port != peer_port_) {
    return absl::StrFormat("that QP is connected to qp 0x%06x on %s", attributes_.dest_qp_num,
                           node_.topology().NameOfPort(peer_port_));
  }
  if (const uint16_t pkey = DevicePort::Pkey(attributes_.pkey_index);
      !DevicePort::PkeysMatch(probe.pkey, pkey)) {
    return absl::StrFormat("that QP's P_Key, %#06x, does not admit %#06x", pkey, probe.pkey);
  }
  if (const uint32_t expected = responder_->expected_psn(); Widen(probe.psn, expected) > expected) {
    return absl::StrFormat("that QP expects PSN 0x%06x; its rq_psn must be this QP's sq_psn",
                           expected);
  }
  return "";
}

void QueuePair::Schedule() { node_.Schedule(*this); }

Header QueuePair::HeaderFor(Opcode opcode) const {
  Header header = addressed_;
  header.opcode = opcode;
  return header;
}

void QueuePair::NoteRetries(int spent) {
  // One loss can cost a retry for the gap and another for the timeout.
  constexpr int kSpare = 3;
  addressed_.has_spare_retries =
      attributes_.timeout != 0 && attributes_.retry_cnt - spent >= kSpare;
}

void QueuePair::CompleteSend() {
  ++counters_.requests;
  EndSend(IBV_WC_SUCCESS);
}

void QueuePair::EndSend(ibv_wc_status status) {
  observers_.Tell(&Observer::OnSendEnd, *this, status);
  cq_overran_ |= !sends_.Complete(status, *send_cq_);
}

void QueuePair::NoteFailure(std::string failure) {
  if (failure_.empty()) observers_.Explain(absl::StrCat(name(), ": ", failure));
  failure_ = std::move(failure);
}

[[gnu::cold, gnu::noinline]] void QueuePair::FailSend(ibv_wc_status status,
                                                      absl::string_view reason) {
  std::string failure =
      absl::StrFormat("%s (wr_id %d) failed with %s: %s", sends_[0].operation->name,
                      sends_[0].wr_id, StatusName(status), reason);
  if (const Interceptor* interceptor = node_.interceptor()) {
    const std::string blame = interceptor->Blame(*this, status);
    if (!blame.empty()) absl::StrAppend(&failure, "; see ", blame);
  }
  NoteFailure(std::move(failure));
  EndSend(status);
  Enter(type_ == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE);
}

[[gnu::cold, gnu::noinline]] void QueuePair::FlushSends() {
  if (requester_ != nullptr) requester_->Abandon();
  while (!sends_.empty()) EndSend(IBV_WC_WR_FLUSH_ERR);
}

const TakenReceive* QueuePair::TakeReceive() {
  if (holds_receive_) return &taken_;
  Interceptor* interceptor = node_.interceptor();
  if (interceptor != nullptr && interceptor->HidesReceives(*this)) return nullptr;
  holds_receive_ = srq_ ? srq_->Take(taken_) : receives_.Take(taken_);
  if (!holds_receive_) return nullptr;
  observers_.Tell(&Observer::OnReceiveTaken, *this);
  return &taken_;
}

// `completion` is the CQ's next.
void QueuePair::EndReceive(Completion& completion, bool solicited) {
  holds_receive_ = false;
  completion.held_slots = &held_receive_slots();
  completion.slots = 1;
  observers_.Tell(&Observer::OnReceiveEnd, *this, completion.wc);
  if (receive_cq_->Add(solicited)) return;
  cq_overran_ = true;
  --held_receive_slots();
}

void QueuePair::EndReceiveInError(ibv_wc_status status) {
  Completion& completion = receive_cq_->Next();
  completion.wc = FailedCompletion(taken_.wr_id, status, number_);
  EndReceive(completion, /*solicited=*/false);
}

void QueuePair::CompleteReceive(const Header& last, uint32_t length) {
  assert(holds_receive_);
  ++counters_.receives;
  Completion& completion = receive_cq_->Next();
  ibv_wc& wc = *new (&completion.wc) ibv_wc{
      .wr_id = taken_.wr_id,
      .opcode = last.opcode == Opcode::kWrite ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
      .byte_len = length,
      .qp_num = number_,
      .src_qp = last.source_qp,
      .pkey_index = attributes_.pkey_index,
      .slid = port_->is_ethernet() ? uint16_t{0} : LidOf(last.source_port),
      .sl = last.service_level};
  if (last.has(Header::kImmediate | Header::kInvalidate)) wc.imm_data = last.value;
  if (last.has(Header::kImmediate)) wc.wc_flags |= IBV_WC_WITH_IMM;
  if (last.has(Header::kInvalidate)) wc.wc_flags |= IBV_WC_WITH_INV;
  if (last.has(Header::kGlobalRoute)) wc.wc_flags |= IBV_WC_GRH;
  EndReceive(completion, last.has(Header::kSolicited));
}

[[gnu::cold, gnu::noinline]] void QueuePair::FailReceive(ibv_wc_status status,
                                                         absl::string_view reason) {
  NoteFailure(absl::StrFormat("receive (wr_id %d) failed with %s: %s", taken_.wr_id,
                              StatusName(status), reason));
  EndReceiveInError(status);
  Enter(IBV_QPS_ERR);
}

[[gnu::cold, gnu::noinline]] void QueuePair::FlushReceives() {
  while (holds_receive_ || receives_.Take(taken_)) EndReceiveInError(IBV_WC_WR_FLUSH_ERR);
}

[[gnu::cold, gnu::noinline]] void QueuePair::Fail(ibv_event_type event, absl::string_view reason) {
  NoteFailure(absl::StrCat(reason));
  Raise(event);
  Enter(IBV_QPS_ERR);
}

void QueuePair::FailIfCqOverran() {
  if (cq_overran_ && state() != IBV_QPS_ERR) {
    Fail(IBV_EVENT_QP_FATAL, "a completion was lost, because its CQ has overrun");
  }
}

[[gnu::cold, gnu::noinline]] void QueuePair::Raise(ibv_event_type event) {
  if (on_event_) on_event_(event);
}

}  // namespace fauxband::emu
