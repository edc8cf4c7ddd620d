// `jitter` and `scramble`: timing and order that are legal, but unkind.

#include <algorithm>

#include "emu/faults/injector.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

// In steps of `by=`. A post waits one. A response is held longer than a request and the reply to it
// together, so the reply is received before the send that caused it completes.
constexpr int kMostStepsOfRequest = 2;
constexpr int kStepsOfResponse = 8;
// Long enough for the next request to arrive first, as a rule.
constexpr int kMostStepsOfReadData = 4;
// How often the arrivals that have passed are forgotten.
constexpr uint64_t kRequestsPerSweep = 4096;

Time ShareOf(Time whole, double share) { return std::chrono::duration_cast<Time>(whole * share); }

}  // namespace

Injector::Entry* Injector::FindInForce(FaultKind kind, const MatchContext& context) {
  for (Entry& entry : entries_) {
    if (entry.rule().kind == kind && entry.applies && entry.trigger.IsOpen(Now()) &&
        entry.trigger.SelectsPath(context)) {
      return &entry;
    }
  }
  return nullptr;
}

Injector::Entry* Injector::FindJitter(JitterEffect effect, const MatchContext& context) {
  Entry* entry = FindInForce(FaultKind::kJitter, context);
  return entry != nullptr && entry->rule().has(effect) ? entry : nullptr;
}

bool Injector::HasJitter(JitterEffect effect) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.rule().kind == FaultKind::kJitter && entry.rule().has(effect) && entry.applies &&
           entry.trigger.IsOpen(Now());
  });
}

// The requests to one QP keep their order, and so do responses. Those to two QPs do not (ORD-2).
Fate Injector::Jitter(const Header& header, const MatchContext& context) {
  const bool is_response = !IsRequest(header.opcode) && header.opcode != Opcode::kProbe;
  Entry* entry = FindJitter(
      is_response ? JitterEffect::kLateResponses : JitterEffect::kOvertakingQps, context);
  if (entry == nullptr) return kDeliver;
  const Time step = entry->rule().by;
  const Time now = Now();
  if (is_response) return {.delay = step * kStepsOfResponse, .is_jitter = true};
  if (++jittered_requests_ % kRequestsPerSweep == 0)
    absl::erase_if(last_arrivals_, [now](const auto& last) { return last.second < now; });
  // A probe comes when it will, and must not use up the draws of the program's packets.
  const double share = header.opcode == Opcode::kProbe ? 0 : entry->trigger.DrawForJitter(context);
  Time& last = last_arrivals_[{context.port, context.qp}];
  last = std::max(last, now + Time(1) + ShareOf(step * kMostStepsOfRequest, share));
  return {.is_jitter = true, .not_before = last};
}

void Injector::Defer(const QueuePair& qp, Time delay) {
  // If it is scheduled for an earlier request, that turn would send the new one too.
  Node::Unschedule(*qp.adapter().qps().Find(qp.number()));
  const auto is_this = [&qp](const DeferredQp& deferred) {
    return deferred.device == qp.port().id() && deferred.number == qp.number();
  };
  if (std::ranges::any_of(deferred_, is_this)) return;
  deferred_.push_back({qp.port().id(), qp.number(), Now() + delay});
  // CatchUp then sets the true deadline.
  StartTimer(Now());
}

bool Injector::DefersSends(const QueuePair& qp) {
  Entry* entry = FindInForce(FaultKind::kJitter, ContextOf(qp));
  if (entry == nullptr) return false;
  Fire(*entry, ContextOf(qp));
  if (!entry->rule().has(JitterEffect::kLateData)) return false;
  Defer(qp, entry->rule().by);
  return true;
}

// ORD-3
void Injector::DeferReadData(const QueuePair& qp) {
  if (const Entry* entry = FindJitter(JitterEffect::kLateReads, ContextOf(qp)))
    Defer(qp, ShareOf(entry->rule().by * kMostStepsOfReadData, DrawForJitter(qp)));
}

bool Injector::ScheduleDeferred(Time due_by) {
  return std::erase_if(deferred_, [&](const DeferredQp& deferred) {
           if (deferred.due > due_by) return false;
           QueuePair* qp = node_.FindAdapter(deferred.device)->qps().Find(deferred.number);
           if (qp != nullptr) qp->Schedule();
           return true;
         }) > 0;
}

bool Injector::ReleaseJitter() {
  const bool scheduled = ScheduleDeferred(kNever);
  return filter_.ReleaseJitter() || scheduled;
}

// Even if the rule is not in force yet, since the program will not ask again.
bool Injector::MayScramble(const QueuePair& qp) const {
  return std::ranges::any_of(entries_, [&qp](const Entry& entry) {
    return entry.rule().kind == FaultKind::kScramble && entry.applies &&
           entry.trigger.SelectsPath(ContextOf(qp));
  });
}

Placement::Steps Injector::StepsFor(const QueuePair& qp, JitterEffect effect) {
  const auto step_of = [](const Entry* entry) {
    return entry != nullptr ? entry->rule().by : Time();
  };
  return {step_of(FindJitter(effect, ContextOf(qp))),
          step_of(FindInForce(FaultKind::kScramble, ContextOf(qp)))};
}

bool Injector::WritesPattern(PortId device, const QueuePair* qp) {
  const Entry* entry = FindJitter(JitterEffect::kLateData,
                                  qp != nullptr ? ContextOf(*qp) : MatchContext{.port = device});
  return entry != nullptr && entry->rule().writes_pattern;
}

double Injector::DrawForJitter(const QueuePair& qp) {
  Entry* entry = FindInForce(FaultKind::kJitter, ContextOf(qp));
  return entry != nullptr ? entry->trigger.DrawForPlacement(ContextOf(qp)) : 0;
}

void Injector::OnScrambled(const QueuePair& qp) {
  if (Entry* entry = FindInForce(FaultKind::kScramble, ContextOf(qp))) Fire(*entry, ContextOf(qp));
}

}  // namespace fauxband::emu
