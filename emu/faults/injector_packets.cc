// The faults that act on arriving packets, and those that force errors on QPs.

#include <algorithm>

#include "emu/faults/injector.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

Fate Injector::Judge(const Frame& packet) {
  Header header = packet.header;
  if (IsRemote(header.source_port) && header.service == IBV_QPT_RC && IsRequest(header.opcode))
    header.has_spare_retries = IsFirstTry(header);
  const MatchContext context = ContextOf(header);
  Fate fate = Jitter(header, context);
  for (Entry& entry : entries_) {
    if (TraitsOf(header.opcode).is_probe) break;
    if (entry.rule().is_recoverable && !CanRecover(header, entry.rule().kind)) continue;
    if (entry.applies && Now() >= entry.trigger.opens()) JudgeBy(entry, context, fate);
  }
  if (fate.copies == 0) node_.observers().Tell(&Observer::OnPacketLost, packet);
  // Probes wait too, so that a pause costs no retry (RC-3).
  fate.awaits_host = process_.is_simulated && IsInOutage(FaultKind::kPause, context.port);
  return fate;
}

QueuePair* Injector::FindDestination(const Header& packet) const {
  Adapter* const adapter = node_.FindAdapter(packet.destination_port);
  return adapter != nullptr ? adapter->qps().Find(packet.destination_qp) : nullptr;
}

// A request from the wire does not say how many retries it has left. One that has not been here
// before is taken to have some.
bool Injector::IsFirstTry(const Header& request) const {
  QueuePair* const qp = FindDestination(request);
  if (qp == nullptr) return false;
  std::optional<uint32_t>& next = qp->next_psn_from_wire();
  if (next.has_value() && Widen(request.psn, *next) < *next) return false;
  next = PsnOf(Sequence{request.psn} + 1);
  return true;
}

// A lost ACK is not made up for if its sender then exits, and a lost connection message only after
// seconds, by when a program may have given up.
bool Injector::CanRecover(const Header& packet, FaultKind kind) const {
  const bool loses = kind == FaultKind::kDrop || kind == FaultKind::kCorrupt;
  if (packet.opcode == Opcode::kManagement) return !loses;
  if (packet.service != IBV_QPT_RC) return false;
  if (IsRequest(packet.opcode)) return packet.has_spare_retries;
  if (loses && TrafficOf(packet.opcode) == Traffic::kAck) return false;
  // The requester, or for one on the wire our own QP, whose settings are as a rule the same.
  const QueuePair* const qp =
      FindDestination(IsRemote(packet.destination_port) ? ReplyTo(packet, packet.opcode) : packet);
  return qp != nullptr && qp->has_spare_retries();
}

void Injector::JudgeBy(Entry& entry, const MatchContext& context, Fate& fate) {
  const Rule& rule = entry.rule();
  Trigger& trigger = entry.trigger;
  if (entry.is_outage()) return JudgeByOutage(entry, context, fate);
  if (!trigger.IsOpen(Now())) return;

  Adapter* const adapter = node_.FindAdapter(context.port);
  const FaultTarget target = TraitsOf(rule.kind).target;
  if (target == FaultTarget::kQp) {
    QueuePair* qp = adapter != nullptr ? adapter->qps().Find(context.qp) : nullptr;
    if (qp != nullptr && CanStrike(entry, qp) && trigger.Picks(context))
      Strike(entry, *qp, context);
    return;
  }

  if (target != FaultTarget::kPacket || !trigger.Picks(context)) return;
  Fire(entry, context);
  if (entry.installation.on_packet) entry.installation.on_packet(trigger.seen());
  if (rule.kind == FaultKind::kCorrupt && adapter != nullptr) {
    ++adapter->port(PortNumberOf(context.port)).counters().bad_checksum;
  }
  if (rule.kind == FaultKind::kDrop || rule.kind == FaultKind::kCorrupt) fate.copies = 0;
  if (rule.kind == FaultKind::kDuplicate) fate.copies *= 2;
  if (const Time delay = trigger.Delay(context); delay > Time()) {
    fate.delay += delay;
    fate.is_jitter = false;
  }
}

void Injector::StrikeReadyQps(Entry& entry) {
  const Rule& rule = entry.rule();
  if (TraitsOf(rule.kind).target != FaultTarget::kQp || !rule.is_unconditional() ||
      !entry.trigger.IsOpen(Now()))
    return;
  for (Adapter& adapter : node_.adapters()) {
    for (QueuePair* qp : adapter.qps().InOrder()) {
      if (CanStrike(entry, qp) && entry.trigger.Spend()) Strike(entry, *qp, ContextOf(*qp));
    }
  }
}

bool Injector::CanStrike(const Entry& entry, const QueuePair* qp) const {
  return TraitsOf(qp->state()).takes_packets && entry.trigger.SelectsPath(ContextOf(*qp)) &&
         (entry.rule().kind != FaultKind::kSrqError || qp->srq() != nullptr);
}

void Injector::Strike(Entry& entry, QueuePair& qp, const MatchContext& context) {
  Fire(entry, context);
  const FaultKind kind = entry.rule().kind;
  const std::string cause = CauseOf(entry.rule());
  if (kind == FaultKind::kQpError) return qp.Fail(IBV_EVENT_QP_FATAL, cause + " failed it");
  CompletionQueue* const cq = kind == FaultKind::kCqOverrun ? &qp.receive_cq() : nullptr;
  SharedReceiveQueue* const srq = kind == FaultKind::kSrqError ? qp.srq() : nullptr;
  if (cq != nullptr) cq->Overrun();
  if (srq != nullptr) srq->Fail();
  for (QueuePair* user : qp.adapter().qps().InOrder()) {
    if (user->state() == IBV_QPS_RESET || user->state() == IBV_QPS_ERR) continue;
    if (&user->send_cq() == cq || &user->receive_cq() == cq) {
      user->Fail(IBV_EVENT_QP_FATAL, cause + " overran its CQ");
    } else if (srq != nullptr && user->srq() == srq) {
      user->Fail(IBV_EVENT_QP_FATAL, cause + " failed its SRQ");
    }
  }
}

}  // namespace fauxband::emu
