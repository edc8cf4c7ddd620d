// The faults that arriving packets, or the clock, set off: those on the packets themselves,
// outages, and errors forced on objects.

#include <algorithm>

#include "emu/faults/injector.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

bool IsOutage(FaultKind kind) {
  return kind == FaultKind::kPartition || kind == FaultKind::kPortDown ||
         kind == FaultKind::kDeviceFatal;
}

bool IsForcedError(FaultKind kind) {
  return kind == FaultKind::kQpError || kind == FaultKind::kCqOverrun ||
         kind == FaultKind::kSrqError;
}

// Whether it acts as soon as `after=` has passed, without waiting for a packet.
bool IsUnconditional(const Rule& rule) { return !rule.is_selective() && !rule.op; }

std::string Cause(const Rule& rule) { return absl::StrFormat("fault rule \"%s\"", rule.text); }

}  // namespace

Fate Injector::Judge(const Frame& packet) {
  const Header& header = packet.header;
  const MatchContext context = {header.destination_port, header.source_port, header.destination_qp,
                                header.source_qp, TrafficOf(header.opcode)};
  Fate fate = Jitter(header, context);
  if (TraitsOf(header.opcode).is_probe) return fate;
  for (Entry& entry : entries_) {
    if (entry.applies && Now() >= entry.trigger.opens()) JudgeBy(entry, context, fate);
  }
  return fate;
}

// Requests keep their order, and so do answers. Answers take longer than a request and a reply to
// it, so a receive completes before the send that caused it.
Fate Injector::Jitter(const Header& header, const MatchContext& context) {
  const Entry* entry = FindJitter(context);
  if (entry == nullptr) return kDeliver;
  const bool is_request = IsRequest(header.opcode) || header.opcode == Opcode::kProbe;
  return {.delay = entry->rule().by * (is_request ? 1 : 8), .is_jitter = true};
}

void Injector::JudgeBy(Entry& entry, const MatchContext& context, Fate& fate) {
  const Rule& rule = entry.rule();
  Trigger& trigger = entry.trigger;
  if (IsOutage(rule.kind)) {
    if (!entry.outage_end && !IsUnconditional(rule) && trigger.Picks(context)) {
      BeginOutage(entry, context);
    }
    // For the other two, `qp=` only says whose packets set them off.
    const bool cut_off =
        rule.kind == FaultKind::kPartition
            ? trigger.SelectsPath(context)
            : trigger.SelectsDevice(context.device) || trigger.SelectsDevice(context.peer_port);
    if (entry.outage_end && cut_off) fate.copies = 0;
    return;
  }
  if (!trigger.IsOpen(Now())) return;
  const bool is_here = node_.FindAdapter(context.device) != nullptr;
  if (IsForcedError(rule.kind)) {
    QueuePair* qp = is_here ? node_.FindAdapter(context.device)->qps().Find(context.qp) : nullptr;
    if (qp == nullptr) return;
    if (CanStrike(entry, qp) && trigger.Picks(context)) Strike(entry, *qp, context);
    return;
  }
  if (rule.kind > FaultKind::kDelay || !trigger.Picks(context)) return;
  Fire(entry, context);
  if (rule.kind == FaultKind::kCorrupt && is_here) {
    ++node_.FindAdapter(context.device)->port().counters().bad_checksum;
  }
  if (rule.kind == FaultKind::kDrop || rule.kind == FaultKind::kCorrupt) fate.copies = 0;
  if (rule.kind == FaultKind::kDuplicate) fate.copies *= 2;
  if (rule.by > Time()) fate = {fate.copies, fate.delay + rule.by};
}

void Injector::Open(Entry& entry) {
  entry.has_opened = true;
  const Rule& rule = entry.rule();
  if (!IsUnconditional(rule) || !entry.trigger.IsOpen(Now())) return;
  if (IsOutage(rule.kind)) return BeginOutage(entry, {});
  if (!IsForcedError(rule.kind)) return;
  for (Adapter& adapter : node_.adapters()) {
    for (QueuePair* qp : adapter.qps().InOrder()) {
      if (CanStrike(entry, qp) && entry.trigger.Spend()) Strike(entry, *qp, ContextOf(*qp));
    }
  }
}

void Injector::BeginOutage(Entry& entry, const MatchContext& context) {
  const Rule& rule = entry.rule();
  const Time begins = IsUnconditional(rule) ? entry.trigger.opens() : Now();
  entry.outage_end = rule.duration == kNever ? kNever : begins + rule.duration;
  Fire(entry, context);
  for (Adapter& adapter : node_.adapters()) {
    if (rule.kind == FaultKind::kDeviceFatal && entry.trigger.SelectsDevice(adapter.id())) {
      adapter.Fail(Cause(rule));
    }
  }
  UpdatePorts();
  // The review finds the true deadline.
  StartTimer(Now());
}

void Injector::EndOutage(Entry& entry) {
  entry.outage_end.reset();
  UpdatePorts();
}

void Injector::UpdatePorts() {
  for (Adapter& adapter : node_.adapters()) {
    adapter.SetPortUp(adapter.port(),
                      std::ranges::none_of(entries_, [&adapter](const Entry& entry) {
                        return entry.rule().kind == FaultKind::kPortDown && entry.outage_end &&
                               entry.trigger.SelectsDevice(adapter.id());
                      }));
  }
}

bool Injector::CanStrike(const Entry& entry, const QueuePair* qp) const {
  return TraitsOf(qp->state()).takes_packets && entry.trigger.SelectsPath(ContextOf(*qp)) &&
         (entry.rule().kind != FaultKind::kSrqError || qp->srq() != nullptr);
}

void Injector::Strike(Entry& entry, QueuePair& qp, const MatchContext& context) {
  Fire(entry, context);
  const FaultKind kind = entry.rule().kind;
  const std::string cause = Cause(entry.rule());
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
