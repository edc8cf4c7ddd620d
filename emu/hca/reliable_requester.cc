// The requester of RC: sends requests in order, and goes back to the first unanswered packet when
// one is lost or refused.

#include <algorithm>
#include <cassert>
#include <string>

#include "absl/strings/ascii.h"
#include "emu/hca/adapter.h"
#include "emu/hca/node.h"
#include "emu/hca/outbound.h"
#include "emu/hca/queue_pair.h"
#include "emu/hca/transport.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {
namespace {

constexpr uint8_t kRnrRetryForEver = 7;
constexpr size_t kNowhere = SIZE_MAX;
// While another process keeps it waiting, a requester looks again at intervals that double.
constexpr Time kFirstLook = std::chrono::milliseconds(250);
constexpr Time kLongestLook = std::chrono::seconds(8);
constexpr const char* kNoOwner = "no process on the fabric owns that QP number";

// The words come from another process, and may end up on a terminal.
[[gnu::cold, gnu::noinline]] std::string ReasonIn(const Frame& response) {
  std::string reason(reinterpret_cast<const char*>(response.payload.data()),
                     response.payload.size());
  std::ranges::replace_if(reason, absl::ascii_iscntrl, '?');
  return reason;
}

class ReliableRequester final : public Requester, private Prober, private Timer {
 public:
  explicit ReliableRequester(QueuePair& qp)
      : Timer(qp.node().timers()),
        qp_(qp),
        sends_(qp.sends()),
        link_(qp.adapter().link()),
        unanswered_(qp.attributes().sq_psn),
        next_(unanswered_),
        sent_(unanswered_),
        assigned_(unanswered_) {}

  void Transmit() override;
  void Receive(const Frame& response) override;
  bool is_busy() const override { return started_ > 0; }
  void Abandon() override;
  uint32_t next_psn() const override { return PsnOf(assigned_); }

 private:
  enum class Waiting : uint8_t { kForAnswer, kForRoom, kForProbeEcho, kOutRnrDelay };

  bool MayStart(const SendWqe& request) const;
  bool Start(SendWqe& request);
  FrameOutcome SendFrame(const SendWqe& request);
  void NoteFailure(size_t position, Failure failure);

  bool AcknowledgeBefore(Sequence end);
  void Advance(Sequence to);
  void Retire();
  void TakeData(Frame response, Sequence first);
  void OnRnrNak(unsigned timer_code);

  void OnTimer() override;
  void AwaitRoom();
  Header MakeProbe() const;
  void Probe();
  void ProbeAgain() override;
  void LookAgainLater();
  void RestartAckTimer();
  void OnTimeout(absl::string_view trouble);
  void OnGap();
  void Retry(const char* cause, absl::string_view trouble = {});
  void ResetRetries() {
    if (std::exchange(retries_, 0) != 0) qp_.NoteRetries(0);
  }
  void Rewind();

  uint32_t mtu() const { return qp_.mtu(); }

  QueuePair& qp_;
  SendQueue& sends_;
  Link& link_;

  // unanswered_ <= next_ <= sent_ <= assigned_.
  Sequence unanswered_;  // The first packet that is not yet acknowledged.
  Sequence next_;        // The packet to send next. It falls back for a retry.
  Sequence sent_;        // The first packet that has never been sent.
  Sequence assigned_;    // The first packet of the next request to start.

  // Positions in the send queue: cursor_ <= started_.
  size_t cursor_ = 0;   // The request that holds next_.
  size_t started_ = 0;  // The first request that has not been started.
  uint32_t reads_in_flight_ = 0;

  // A request that has failed here. It completes after those before it, and none after it is sent.
  Failure failure_;
  size_t failed_position_ = kNowhere;

  // All since the last progress.
  uint8_t retries_ = 0;
  uint8_t rnr_retries_ = 0;
  bool retried_for_gap_ = false;

  Waiting waiting_ = Waiting::kForAnswer;
  uint32_t probe_number_ = 0;
  Time next_look_ = {};
};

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

bool ReliableRequester::MayStart(const SendWqe& request) const {
  if (qp_.state() != IBV_QPS_RTS) return false;
  if (request.has(IBV_SEND_FENCE) && reads_in_flight_ > 0) return false;
  // Adapters round a limit of 0 up to 1.
  const uint32_t max_reads = std::max<uint32_t>(qp_.attributes().max_rd_atomic, 1);
  if (request.operation->expects_data() && reads_in_flight_ >= max_reads) return false;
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
  if (!request.operation->expects_data()) {
    return SendPayloadFrame(qp_, request, next_);
  }

  // A read takes one PSN for each packet of its response. A retry asks only for what is missing.
  const uint64_t offset = (next_ - request.first) * mtu();
  Header header = qp_.HeaderFor(request.operation->wire);
  header.psn = PsnOf(next_);
  header.flags = Header::kFirst | Header::kLast | request.forced_nak;
  header.address = request.remote.address + offset;
  header.key = request.remote.rkey;
  header.length = request.length - offset;
  header.payload_size = TraitsOf(header.opcode).operands_size;
  const Link::Reservation room = link_.Reserve(header, qp_);
  if (room.payload == nullptr) return {};
  std::ranges::copy(BytesOf(request.remote.operands).first(header.payload_size), room.payload);
  link_.Commit(room, header);
  qp_.port().CountSent(1, header.payload_size);
  return {.packets_sent = static_cast<uint32_t>(request.end() - next_)};
}

[[gnu::cold, gnu::noinline]] void ReliableRequester::NoteFailure(size_t position, Failure failure) {
  failure_ = std::move(failure);
  failed_position_ = position;
}

[[gnu::flatten]] void ReliableRequester::Receive(const Frame& response) {
  const Header& header = response.header;
  if (header.opcode == Opcode::kProbeEcho) {
    if (waiting_ == Waiting::kForProbeEcho && header.value == probe_number_)
      OnTimeout(ReasonIn(response));
    return;
  }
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

[[gnu::cold, gnu::noinline]] void ReliableRequester::OnRnrNak(unsigned timer_code) {
  if (waiting_ == Waiting::kOutRnrDelay) return;
  const uint8_t limit = qp_.attributes().rnr_retry;
  if (limit != kRnrRetryForEver && rnr_retries_++ >= limit) {
    return qp_.FailSend(
        IBV_WC_RNR_RETRY_EXC_ERR,
        absl::StrFormat("%s had no receive posted, and rnr_retry is %d", qp_.peer_name(), limit));
  }
  // An RNR NAK shows that the peer is alive, so the count of timeouts starts again.
  ResetRetries();
  Rewind();
  waiting_ = Waiting::kOutRnrDelay;
  ++qp_.counters().rnr_waits;
  qp_.observers().Tell(&Observer::OnRnrWait, qp_, RnrDelay(timer_code));
  StartTimer(qp_.node().DeadlineAfter(RnrDelay(timer_code)));
}

void ReliableRequester::RestartAckTimer() {
  waiting_ = Waiting::kForAnswer;
  const uint8_t timeout = qp_.attributes().timeout;
  if (timeout == 0 || next_ == unanswered_) return StopTimer();
  StartTimerWithDelay(qp_.node().Scaled(AckTimeout(timeout)));
}

// With nothing in flight no answer is due. But a request that waits behind a partition times out,
// as if it had been sent.
void ReliableRequester::AwaitRoom() {
  const uint8_t timeout = qp_.attributes().timeout;
  if (timeout == 0 || next_ != unanswered_ || waiting_ != Waiting::kForAnswer) return;
  waiting_ = Waiting::kForRoom;
  next_look_ = kFirstLook;
  StartTimerWithDelay(qp_.node().Scaled(AckTimeout(timeout)));
}

void ReliableRequester::OnTimer() {
  switch (waiting_) {
    case Waiting::kOutRnrDelay:
      waiting_ = Waiting::kForAnswer;
      retried_for_gap_ = false;
      return qp_.Schedule();
    case Waiting::kForRoom:
      return link_.CanProbe(MakeProbe()) ? LookAgainLater() : OnTimeout("");
    case Waiting::kForAnswer:
      ++probe_number_;
      next_look_ = kFirstLook;
      return Probe();
    case Waiting::kForProbeEcho:
      return Probe();
  }
}

Header ReliableRequester::MakeProbe() const {
  Header probe = qp_.HeaderFor(Opcode::kProbe);
  probe.value = probe_number_;
  probe.psn = PsnOf(unanswered_);
  probe.flags = waiting_ == Waiting::kForProbeEcho ? 0 : Header::kFirst;
  return probe;
}

// RC-3: the timeout counts only once the peer has echoed this, or is known to be unable to.
void ReliableRequester::Probe() {
  const Header probe = MakeProbe();
  if (!link_.CanProbe(probe)) {
    return OnTimeout(qp_.peer_port() == kNoPort ? "the LID or GID in ah_attr leads to no device"
                                                : "");
  }
  if (!link_.SendNow(probe, {})) return OnTimeout(kNoOwner);
  waiting_ = Waiting::kForProbeEcho;
  qp_.node().AwaitEcho(*this);
  LookAgainLater();
}

void ReliableRequester::ProbeAgain() {
  if (waiting_ != Waiting::kForProbeEcho) return;
  const Header probe = MakeProbe();
  // This counts even if the process lives, or a link that breaks each time would never end.
  if (link_.CanProbe(probe) && !link_.HasRoute(probe)) return OnTimeout(kNoOwner);
  Probe();
}

// Between processes a probe or its echo can be lost. Within one, nothing else is worth waking for.
void ReliableRequester::LookAgainLater() {
  if (!link_.is_shared()) return;
  StartTimerWithDelay(std::exchange(next_look_, std::min(2 * next_look_, kLongestLook)));
}

[[gnu::cold, gnu::noinline]] void ReliableRequester::OnTimeout(absl::string_view trouble) {
  retried_for_gap_ = false;
  Retry("there was no answer", trouble);
}

// A sequence NAK, or a response beyond the one that is due, shows a loss. Every packet in flight
// behind the lost one will show it again, so only the first costs a retry.
void ReliableRequester::OnGap() {
  if (waiting_ != Waiting::kOutRnrDelay && !std::exchange(retried_for_gap_, true)) {
    Retry("packets were lost or out of sequence");
  }
}

[[gnu::cold, gnu::noinline]] void ReliableRequester::Retry(const char* cause,
                                                           absl::string_view trouble) {
  const ibv_qp_attr& attributes = qp_.attributes();
  if (retries_++ >= attributes.retry_cnt) {
    return qp_.FailSend(IBV_WC_RETRY_EXC_ERR,
                        absl::StrFormat("%s in %d tries to reach %s at PSN 0x%06x (timeout %d)%s%s",
                                        cause, retries_, qp_.peer_name(), PsnOf(unanswered_),
                                        attributes.timeout, trouble.empty() ? "" : "; ", trouble));
  }
  ++qp_.counters().retries;
  qp_.NoteRetries(retries_);
  Rewind();
  waiting_ = Waiting::kForAnswer;
  qp_.Schedule();
}

void ReliableRequester::Rewind() {
  next_ = unanswered_;
  cursor_ = 0;
  StopTimer();
}

void ReliableRequester::Abandon() {
  Rewind();
  sent_ = unanswered_;
  started_ = 0;
  failure_.reset();
  failed_position_ = kNowhere;
  waiting_ = Waiting::kForAnswer;
}

}  // namespace

std::unique_ptr<Requester> MakeReliableRequester(QueuePair& qp) {
  return std::make_unique<ReliableRequester>(qp);
}

}  // namespace fauxband::emu
