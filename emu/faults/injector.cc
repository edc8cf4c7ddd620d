#include "emu/faults/injector.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {
namespace {

// Those of the environment, of the fabric and of the program.
constexpr size_t kMaxEntries = 3 * kMaxRules;

bool CanCause(const Rule& rule, ibv_wc_status status, bool request_was_chosen) {
  switch (rule.kind) {
    case FaultKind::kFailWr:
      return request_was_chosen && rule.status == status;
    case FaultKind::kRnr:
      return !request_was_chosen && status == IBV_WC_RNR_RETRY_EXC_ERR;
    default:
      const bool loses_packets =
          rule.kind <= FaultKind::kDeviceFatal && rule.kind != FaultKind::kDuplicate;
      return !request_was_chosen && loses_packets && status == IBV_WC_RETRY_EXC_ERR;
  }
}

}  // namespace

MatchContext ContextOf(const QueuePair& qp, std::optional<Traffic> op) {
  return {.device = qp.adapter().id(), .qp = qp.number(), .op = op};
}

Traffic TrafficOf(Opcode opcode) {
  switch (opcode) {
    case Opcode::kSend:
      return Traffic::kSend;
    case Opcode::kWrite:
      return Traffic::kWrite;
    case Opcode::kReadRequest:
    case Opcode::kReadResponse:
      return Traffic::kRead;
    case Opcode::kCompareSwap:
    case Opcode::kFetchAdd:
    case Opcode::kAtomicAck:
      return Traffic::kAtomic;
    case Opcode::kManagement:
      return Traffic::kCm;
    default:
      return Traffic::kAck;
  }
}

Injector::~Injector() {
  node_.set_interceptor(nullptr);
  filter_.set_fault_judge(nullptr);
}

absl::StatusOr<int> Injector::Add(const Rule& rule, Time start, uint64_t seed, OnFiring on_firing) {
  if (entries_.size() == kMaxEntries) {
    return ErrnoError(E2BIG, "the limit is %d fault rules in one process", kMaxEntries);
  }
  std::optional<PortId> device;
  for (const Adapter& adapter : node_.adapters()) {
    if (adapter.name() == rule.device) device = adapter.id();
  }
  if (!device && !rule.device.empty()) return ErrnoError(ENODEV, "there is no %s", rule.device);
  const bool applies = rule.process.empty() || absl::EqualsIgnoreCase(rule.process, program_) ||
                       rule.process == absl::StrCat(process_);
  entries_.push_back({next_id_, Trigger(rule, device, start, seed), std::move(on_firing), applies});
  node_.set_interceptor(this);
  filter_.set_fault_judge([this](const Frame& packet) { return Judge(packet); });
  Review();
  return next_id_++;
}

bool Injector::Remove(int id) {
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  if (entry == entries_.end()) return false;
  const bool was_jitter = entry->rule().kind == FaultKind::kJitter;
  entries_.erase(entry);
  if (was_jitter) ReleaseJitter();
  UpdatePorts();
  if (entries_.empty()) {
    node_.set_interceptor(nullptr);
    filter_.set_fault_judge(nullptr);
  }
  return true;
}

std::optional<uint64_t> Injector::CountOf(int id) const {
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  return entry != entries_.end() ? std::optional(entry->fired) : std::nullopt;
}

Injector::Entry* Injector::Pick(FaultKind kind, const MatchContext& context, const char* call) {
  for (Entry& entry : entries_) {
    const Rule& rule = entry.rule();
    if (rule.kind != kind || !entry.applies || !entry.trigger.IsOpen(Now())) continue;
    if (call != nullptr && (rule.call.empty() ? !CreatesResource(call) : rule.call != call))
      continue;
    if (!entry.trigger.Picks(context)) continue;
    Fire(entry, context, call);
    return &entry;
  }
  return nullptr;
}

void Injector::Fire(Entry& entry, const MatchContext& context, const char* call) {
  ++entry.fired;
  node_.observers().Tell(&Observer::OnFault, entry.rule().text, context.device, context.qp);
  entry.on_firing({entry.rule(), context, call});
}

absl::Status Injector::OnCall(const char* call, PortId device, uint32_t qp) {
  const Entry* entry = Pick(FaultKind::kFailCall, {.device = device, .qp = qp}, call);
  if (entry == nullptr) return absl::OkStatus();
  return ErrnoError(entry->rule().error, "fault rule \"%s\" failed %s with %s", entry->rule().text,
                    call, strerrorname_np(entry->rule().error));
}

std::optional<ibv_wc_status> Injector::OnRequest(const QueuePair& qp, const SendWqe& request) {
  std::optional<Traffic> op;
  if (!request.operation->is_local) op = TrafficOf(request.operation->wire);
  const Entry* entry = Pick(FaultKind::kFailWr, ContextOf(qp, op));
  return entry != nullptr ? std::optional(entry->rule().status) : std::nullopt;
}

bool Injector::HidesReceives(const QueuePair& qp) {
  return Pick(FaultKind::kRnr, ContextOf(qp)) != nullptr;
}

bool Injector::RefusesConnection(PortId device, PortId requester) {
  return Pick(FaultKind::kReject, {.device = device, .peer_port = requester}) != nullptr;
}

bool Injector::has_jitter() const {
  return std::ranges::any_of(entries_, [this](const Entry& entry) {
    return entry.rule().kind == FaultKind::kJitter && entry.applies && entry.trigger.IsOpen(Now());
  });
}

// The packets were lost in the peer's process, so this goes by what the rules say and not by what
// they did here.
std::string Injector::Blame(const QueuePair& qp, ibv_wc_status status) const {
  MatchContext path = ContextOf(qp);
  path.peer_port = qp.peer_port();
  path.peer_qp = qp.attributes().dest_qp_num;
  std::string blame;
  for (const Entry& entry : entries_) {
    if (Now() >= entry.trigger.opens() && entry.trigger.SelectsPath(path) &&
        CanCause(entry.rule(), status, qp.oldest_send().is_forced_to_fail)) {
      absl::StrAppend(&blame, blame.empty() ? "" : ", ", "fault rule \"", entry.rule().text, "\"");
    }
  }
  return blame;
}

Injector::Entry* Injector::FindJitter(const MatchContext& context) {
  for (Entry& entry : entries_) {
    if (entry.rule().kind == FaultKind::kJitter && entry.applies && entry.trigger.IsOpen(Now()) &&
        entry.trigger.SelectsPath(context)) {
      return &entry;
    }
  }
  return nullptr;
}

bool Injector::DefersSends(const QueuePair& qp) {
  const MatchContext context = ContextOf(qp);
  Entry* entry = FindJitter(context);
  if (entry == nullptr) return false;
  Fire(*entry, context);
  // A turn that it was due for another reason would read the new buffer too.
  node_.Unschedule(*qp.adapter().qps().Find(qp.number()));
  const auto is_this = [&context](const DeferredQp& deferred) {
    return deferred.device == context.device && deferred.number == context.qp;
  };
  if (std::ranges::none_of(deferred_, is_this)) {
    deferred_.push_back({context.device, context.qp, Now() + entry->rule().by});
    // The review finds the true deadline.
    StartTimer(Now());
  }
  return true;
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

void Injector::OnTimer() { Review(); }

// Acts on whatever has come due, and sets the timer for the rest.
void Injector::Review() {
  const Time now = Now();
  ScheduleDeferred(now);
  Time next = kNever;
  for (const DeferredQp& deferred : deferred_) next = std::min(next, deferred.due);
  for (Entry& entry : entries_) {
    if (!entry.applies) continue;
    if (!entry.has_opened && now >= entry.trigger.opens()) Open(entry);
    if (entry.outage_end && now >= *entry.outage_end) EndOutage(entry);
    if (!entry.has_opened) next = std::min(next, entry.trigger.opens());
    next = std::min(next, entry.outage_end.value_or(kNever));
  }
  if (next == kNever) return StopTimer();
  StartTimer(next);
}

}  // namespace fauxband::emu
