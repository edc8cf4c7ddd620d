// Sending requests, and taking their answers.

#include "emu/hca/reliable_requester.h"

#include <algorithm>
#include <cassert>

#include "absl/strings/ascii.h"

namespace fauxband::emu {

[[gnu::flatten]] void ReliableRequester::Transmit() {
  while (waiting_ != Waiting::kOutRnrDelay && cursor_ < std::min(sends_.size(), failed_position_)) {
    SendWqe& request = sends_[cursor_];
    if (cursor_ == started_ && !(MayStart(request) && Start(request))) break;
    if (next_ < request.end()) {
      FrameOutcome outcome = SendFrame(request);
      if (outcome.failure != nullptr) {
        NoteFailure(cursor_, std::move(outcome.failure));
        break;
      }
      if (outcome.packets_sent == 0) {
        AwaitRoom();
        break;
      }
      next_ += outcome.packets_sent;
      sent_ = std::max(sent_, next_);
    }
    if (next_ >= request.end()) ++cursor_;
  }
  if (waiting_ == Waiting::kForRoom ? next_ != unanswered_
                                    : waiting_ == Waiting::kForAnswer && !timer_running()) {
    RestartAckTimer();
  }
  Retire();
  assert(unanswered_ <= next_ && next_ <= sent_ && sent_ <= assigned_);
  assert(cursor_ <= started_ && started_ <= sends_.size());
}

void ReliableRequester::FollowPath() {
  window_.reset();
  if (IsRemote(qp_.peer_port())) window_.emplace(qp_.node().WindowTo(qp_.peer_port()), qp_, mtu());
}

bool ReliableRequester::MayStart(const SendWqe& request) const {
  if (qp_.state() != IBV_QPS_RTS) return false;
  if (request.has(IBV_SEND_FENCE) && reads_in_flight_ > 0) return false;
  if (request.operation->expects_data() && reads_in_flight_ >= max_reads()) return false;
  // Beyond half the PSN space, the responder could not tell a new packet from a duplicate.
  return assigned_ == unanswered_ ||
         assigned_ - unanswered_ + PacketsFor(request.length, mtu()) <= kPsnWindow;
}

bool ReliableRequester::Start(SendWqe& request) {
  if (Failure failure = StartRequest(qp_, request)) {
    NoteFailure(started_, std::move(failure));
    return false;
  }
  request.first = assigned_;
  request.packets = request.operation->is_local ? 0 : PacketsFor(request.length, mtu());
  assigned_ = request.end();
  ++started_;
  if (request.operation->expects_data()) ++reads_in_flight_;
  return true;
}

FrameOutcome ReliableRequester::SendFrame(const SendWqe& request) {
  if (window_.has_value()) return SendWithinWindow(request);
  if (request.operation->expects_data()) return RequestData(request, request.end());
  return SendPayloadFrame(qp_, request, next_);
}

// A long read goes as several, each of which the window can hold. They always end at the same
// PSNs, since a responder serves a repeated request only within the bounds of the first.
[[gnu::noinline]] FrameOutcome ReliableRequester::SendWithinWindow(const SendWqe& request) {
  const bool expects_data = request.operation->expects_data();
  if (expects_data && CountReadsOnWire() >= max_reads()) return {};
  const uint32_t room = window_->TakeTurn();
  if (room == 0) return {};
  const uint32_t part = window_->longest_response();
  FrameOutcome outcome =
      expects_data ? RequestData(request, std::min(next_ + part - (next_ - request.first) % part,
                                                   request.end()))
                   : SendPayloadFrame(qp_, request, next_, std::min(room * mtu(), kMaxPayload));
  window_->SetInFlight(next_ + outcome.packets_sent - unanswered_);
  return outcome;
}

// The reads and atomics before next_ that are unanswered, as the responder counts them.
uint32_t ReliableRequester::CountReadsOnWire() {
  const uint32_t part = window_->longest_response();
  uint32_t count = 0;
  for (size_t position = 0; position <= cursor_; ++position) {
    const SendWqe& request = sends_[position];
    const Sequence from = std::max(request.first, unanswered_) - request.first;
    const Sequence to = std::min(request.end(), next_) - request.first;
    if (request.operation->expects_data() && from < to) count += (to - 1) / part - from / part + 1;
  }
  return count;
}

// A read takes one PSN for each packet of its response. A retry asks only for what is missing.
FrameOutcome ReliableRequester::RequestData(const SendWqe& request, Sequence end) {
  const uint64_t offset = (next_ - request.first) * mtu();
  Header header = qp_.HeaderFor(request.operation->wire);
  header.psn = PsnOf(next_);
  header.flags = Header::kFirst | Header::kLast | request.forced_nak;
  header.address = request.remote.address + offset;
  header.key = request.remote.rkey;
  header.length = std::min<uint64_t>(request.length - offset, (end - next_) * mtu());
  header.payload_size = TraitsOf(header.opcode).operands_size;
  const Link::Reservation room = link_.Reserve(header, qp_);
  if (room.payload == nullptr) return {};
  std::ranges::copy(BytesOf(request.remote.operands).first(header.payload_size), room.payload);
  link_.Commit(room, header);
  qp_.port().CountSent(1, header.payload_size);
  return {.packets_sent = static_cast<uint32_t>(end - next_)};
}

[[gnu::cold, gnu::noinline]] void ReliableRequester::NoteFailure(size_t position, Failure failure) {
  failure_ = std::move(failure);
  failed_position_ = position;
}

// The words come from another process, and may end up on a terminal.
[[gnu::cold, gnu::noinline]] std::string ReliableRequester::ReasonIn(const Frame& response) {
  std::string reason(reinterpret_cast<const char*>(response.payload.data()),
                     response.payload.size());
  std::ranges::replace_if(reason, absl::ascii_iscntrl, '?');
  return reason;
}

[[gnu::flatten]] void ReliableRequester::Receive(const Frame& response) {
  const Header& header = response.header;
  if (header.opcode == Opcode::kProbeEcho) return OnEcho(response);
  const Sequence first = Widen(header.psn, unanswered_);
  if (first + response.packets() <= unanswered_ || first >= sent_) return;  // Stale.

  // Every answer acknowledges the packets before it.
  if (!AcknowledgeBefore(header.opcode == Opcode::kAck ? first + 1 : first)) return OnGap();
  if (started_ == 0) return;

  switch (header.opcode) {
    case Opcode::kReadResponse:
    case Opcode::kAtomicAck:
      return TakeData(response, first);
    case Opcode::kSequenceNak:
      return OnGap();
    case Opcode::kRnrNak:
      return OnRnrNak(header.value % 32);
    case Opcode::kInvalidRequestNak:
      return qp_.FailSend(IBV_WC_REM_INV_REQ_ERR, ReasonIn(response));
    case Opcode::kAccessNak:
      return qp_.FailSend(IBV_WC_REM_ACCESS_ERR, ReasonIn(response));
    case Opcode::kOperationNak:
      return qp_.FailSend(IBV_WC_REM_OP_ERR, ReasonIn(response));
    default:
      return;
  }
}

// False if a read or an atomic is in the way: only its own data can answer that.
bool ReliableRequester::AcknowledgeBefore(Sequence end) {
  Sequence reached = unanswered_;
  size_t position = 0;
  for (; reached < end && position < started_; ++position) {
    if (sends_[position].operation->expects_data()) break;
    reached = std::min(end, sends_[position].end());
  }
  if (reached > unanswered_) Advance(reached);
  return reached >= end || started_ == 0;
}

void ReliableRequester::TakeData(Frame response, Sequence first) {
  const SendWqe& request = sends_[0];
  if (first < unanswered_) response = response.Without(unanswered_ - first);
  const uint64_t offset = (unanswered_ - request.first) * mtu();
  const uint64_t missing = request.length - offset;
  const size_t size = response.header.payload_size;
  const bool is_read = !TraitsOf(request.operation->wire).is_atomic;
  if (!request.operation->expects_data() ||
      is_read != (response.header.opcode == Opcode::kReadResponse) ||
      std::min<uint64_t>(missing, response.header.mtu_bytes()) !=
          std::min<uint64_t>(missing, mtu()) ||
      size > missing || (size < missing && (size == 0 || size % mtu() != 0))) {
    return qp_.FailSend(IBV_WC_BAD_RESP_ERR,
                        "the response does not fit the request; do both "
                        "QPs have the same path MTU?");
  }
  qp_.observers().Tell(&Observer::BeforeResponseData, qp_);
  if (const absl::Status placed = sends_.Scatter(request, offset, response.payload); !placed.ok()) {
    return qp_.FailSend(IBV_WC_LOC_PROT_ERR, placed.message());
  }
  Advance(unanswered_ + PacketsFor(size, mtu()));
}

void ReliableRequester::Advance(Sequence to) {
  assert(to > unanswered_ && to <= sent_);
  unanswered_ = to;
  next_ = std::max(next_, to);
  if (window_.has_value()) window_->SetInFlight(next_ - unanswered_);
  ResetRetries();
  rnr_retries_ = 0;
  retried_for_gap_ = false;
  RestartAckTimer();
  Retire();
  // Most ACKs unblock nothing, and then the QP needs no turn.
  if (cursor_ < sends_.size() || qp_.state() != IBV_QPS_RTS) qp_.Schedule();
}

// Completes the requests that have been answered in full.
void ReliableRequester::Retire() {
  while (failed_position_ > 0) {
    if (started_ == 0 || sends_.front().end() > unanswered_) return;
    if (sends_.front().operation->expects_data()) --reads_in_flight_;
    qp_.CompleteSend();
    --started_;
    if (cursor_ > 0) --cursor_;
    if (failed_position_ != kNowhere) --failed_position_;
  }
  // This ends in Abandon, which forgets the failure.
  qp_.FailSend(failure_->status, failure_->reason);
}

void ReliableRequester::Abandon() {
  Rewind();
  sent_ = unanswered_;
  started_ = 0;
  failure_.reset();
  failed_position_ = kNowhere;
  waiting_ = Waiting::kForAnswer;
}

std::unique_ptr<Requester> MakeReliableRequester(QueuePair& qp) {
  return std::make_unique<ReliableRequester>(qp);
}

}  // namespace fauxband::emu
