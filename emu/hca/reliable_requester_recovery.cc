// Timeouts, probes and retries.

#include <algorithm>
#include <chrono>

#include "emu/hca/reliable_requester.h"

namespace fauxband::emu {
namespace {

constexpr uint8_t kRnrRetryForEver = 7;
// While another process keeps it waiting, a requester looks again at intervals that double.
constexpr Time kFirstLook = std::chrono::milliseconds(250);
constexpr Time kLongestLook = std::chrono::seconds(8);
// On the wire, a peer that meets this many probes with silence is gone, or is no Fauxband.
constexpr int kWireProbes = 5;
constexpr Time kWireProbeInterval = std::chrono::milliseconds(100);
constexpr const char* kNoOwner = "no process on the fabric owns that QP number";

std::string DescribeDeadEnd(const QueuePair& qp) {
  const Topology& topology = qp.node().topology();
  if (!topology.IsOnWire(qp.port().id())) return "the LID or GID in ah_attr leads to no device";
  return absl::StrFormat("the GID in ah_attr, %s, is outside the wire's %s",
                         AddressOfGid(qp.attributes().ah_attr.grh.dgid).ToString(),
                         topology.wire()->subnet.ToString());
}

}  // namespace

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
  if (timeout == 0 || next_ != unanswered_ || waiting_ != Waiting::kForAnswer ||
      window_.has_value())
    return;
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
      if (window_.has_value()) return OnTimeout("");
      ++probe_number_;
      next_look_ = kFirstLook;
      return Probe();
    case Waiting::kForProbeEcho:
      return window_.has_value() ? ProbeOnWire() : Probe();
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
  if (!link_.CanProbe(probe))
    return OnTimeout(qp_.peer_port() == kNoPort ? DescribeDeadEnd(qp_) : "");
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

// RC-3 on the wire, where only the last timeout waits for an echo.
void ReliableRequester::ProbeOnWire() {
  const Header probe = MakeProbe();
  if (unanswered_probes_++ == kWireProbes || !link_.CanProbe(probe)) return Retry(last_cause_);
  link_.SendNow(probe, {});
  StartTimerWithDelay(kWireProbeInterval);
}

[[gnu::cold, gnu::noinline]] void ReliableRequester::OnEcho(const Frame& echo) {
  if (waiting_ != Waiting::kForProbeEcho || echo.header.value != probe_number_) return;
  if (!window_.has_value()) return OnTimeout(ReasonIn(echo));
  unanswered_probes_ = 0;
  const auto kind = static_cast<Echo>(echo.header.key);
  if (kind == Echo::kPending) return;
  if (kind != Echo::kOverrun) return Retry(last_cause_, ReasonIn(echo));
  ResetRetries();
  SendAgain();
}

// Between processes a probe or its echo can be lost. Within one, nothing else is worth waking for.
void ReliableRequester::LookAgainLater() {
  if (!link_.is_shared()) return;
  StartTimerWithDelay(std::exchange(next_look_, std::min(2 * next_look_, kLongestLook)));
}

[[gnu::cold, gnu::noinline]] void ReliableRequester::OnTimeout(absl::string_view trouble) {
  retried_for_gap_ = false;
  Retry(kNoAnswer, trouble);
}

// A sequence NAK, or a response beyond the one that is due, shows a loss. Every packet in flight
// behind the lost one will show it again, so only the first costs a retry.
void ReliableRequester::OnGap() {
  if (waiting_ == Waiting::kForProbeEcho && window_.has_value()) return;
  if (waiting_ != Waiting::kOutRnrDelay && !std::exchange(retried_for_gap_, true)) {
    Retry("packets were lost or out of sequence");
  }
}

[[gnu::cold, gnu::noinline]] void ReliableRequester::Retry(const char* cause,
                                                           absl::string_view trouble) {
  const ibv_qp_attr& attributes = qp_.attributes();
  if (window_.has_value() && retries_ >= attributes.retry_cnt &&
      waiting_ != Waiting::kForProbeEcho) {
    last_cause_ = cause;
    waiting_ = Waiting::kForProbeEcho;
    ++probe_number_;
    unanswered_probes_ = 0;
    return ProbeOnWire();
  }
  if (retries_++ >= attributes.retry_cnt) {
    return qp_.FailSend(IBV_WC_RETRY_EXC_ERR,
                        absl::StrFormat("%s in %d tries to reach %s at PSN 0x%06x (timeout %d)%s%s",
                                        cause, retries_, qp_.peer_name(), PsnOf(unanswered_),
                                        attributes.timeout, trouble.empty() ? "" : "; ", trouble));
  }
  qp_.NoteRetries(retries_);
  SendAgain();
}

void ReliableRequester::SendAgain() {
  ++qp_.counters().retries;
  if (window_.has_value()) window_->NoteLoss();
  Rewind();
  waiting_ = Waiting::kForAnswer;
  qp_.Schedule();
}

void ReliableRequester::Rewind() {
  next_ = unanswered_;
  cursor_ = 0;
  StopTimer();
  if (window_.has_value()) window_->Release();
}

}  // namespace fauxband::emu
