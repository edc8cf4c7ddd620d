#include "emu/checks/queue_checks.h"

#include <chrono>

#include "emu/checks/stacks.h"
#include "emu/hca/adapter.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

// Correct programs lose a race with a receive now and then.
constexpr std::chrono::milliseconds kTolerableRnrTime(10);

}  // namespace

void QueueChecks::OnStateChange(QueuePair& qp, ibv_qp_state /*previous*/) {
  if (qp.state() == IBV_QPS_RESET) return OnDestroy(qp);
  if (qp.state() != IBV_QPS_RTR || qp.srq() == nullptr) return;
  histories_[&qp].uses_srq = true;
  Demand::Shared& shared = demands_[&qp.receive_cq()].srqs[qp.srq()];
  shared = {qp.srq()->attributes().max_wr, shared.users + 1};
  CheckSize(qp.receive_cq());
}

void QueueChecks::OnDestroy(QueuePair& qp) {
  const auto entry = histories_.extract(&qp);
  if (entry.empty()) return;
  const History& history = entry.mapped();
  demands_[&qp.send_cq()].sends -= history.send_depth;
  Demand& demand = demands_[&qp.receive_cq()];
  demand.receives -= history.receive_depth;
  if (history.uses_srq && --demand.srqs[qp.srq()].users == 0) demand.srqs.erase(qp.srq());
  for (const CompletionQueue* cq : {&qp.send_cq(), &qp.receive_cq()}) {
    const Demand& left = demands_[cq];
    if (left.sends + left.receives == 0 && left.srqs.empty()) demands_.erase(cq);
  }
}

void QueueChecks::OnSendPosted(QueuePair& qp, size_t position) {
  History& history = histories_[&qp];
  if (position == 0 && findings_.wants(Check::kRnr)) history.first_post = CurrentCallStack();
  const uint32_t depth = qp.sends().depth();
  if (const uint32_t counted = std::exchange(history.send_depth, depth); counted != depth) {
    demands_[&qp.send_cq()].sends += int64_t{depth} - counted;
    CheckSize(qp.send_cq());
  }
  // A flush completes every request.
  if (qp.sends().is_signalled(qp.sends()[position]) || TraitsOf(qp.state()).flushes_sends) {
    history.unsignalled_in_a_row = 0;
  } else if (++history.unsignalled_in_a_row == depth) {
    findings_.Add(
        Check::kUnsignalled,
        absl::StrFormat(
            "all %d send slots hold unsignalled requests, so no completion will ever free one",
            depth),
        &qp);
  }
}

void QueueChecks::OnRnrWait(QueuePair& qp, Time delay) {
  History& history = histories_[&qp];
  ++history.rnr_waits;
  const Time before = std::exchange(history.rnr_time, history.rnr_time + delay);
  if (before >= kTolerableRnrTime || history.rnr_time < kTolerableRnrTime) return;
  findings_.Add(Check::kRnr, {{"posted at", history.first_post}}, [&] {
    return Description{
        absl::StrFormat("the QP has lost %.2f ms so far, because its peer, %s, had no receive "
                        "posted (RNR NAKs: %d)",
                        history.rnr_time.count() / 1e6, qp.peer_name(), history.rnr_waits),
        &qp};
  });
}

void QueueChecks::OnReceivePosted(QueuePair& qp, const ibv_recv_wr& /*request*/) {
  const uint32_t depth = qp.attributes().cap.max_recv_wr;
  const uint32_t counted = std::exchange(histories_[&qp].receive_depth, depth);
  if (counted == depth) return;
  demands_[&qp.receive_cq()].receives += int64_t{depth} - counted;
  CheckSize(qp.receive_cq());
}

void QueueChecks::CheckSize(const CompletionQueue& cq) {
  const auto found = demands_.find(&cq);
  if (found == demands_.end()) return;
  const Demand& demand = found->second;
  uint64_t receives = demand.receives;
  for (const auto& [srq, shared] : demand.srqs) receives += shared.depth;
  if (std::cmp_less_equal(demand.sends + receives, cq.capacity())) return;
  findings_.Add(Check::kCqSize,
                absl::StrFormat("%s: a CQ of %d entries is fed by queues that hold %d sends and %d "
                                "receives; if a QP fails, each of them completes",
                                cq.adapter().label(), cq.capacity(), demand.sends, receives));
}

}  // namespace fauxband::emu
