#include "emu/faults/injector.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/system_names.h"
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
      return !request_was_chosen && TraitsOf(rule.kind).can_exhaust_retries &&
             status == IBV_WC_RETRY_EXC_ERR;
  }
}

}  // namespace

MatchContext ContextOf(const QueuePair& qp, std::optional<Traffic> op) {
  return {.port = qp.port().id(), .qp = qp.number(), .op = op};
}

MatchContext ContextOf(const Header& packet) {
  return {packet.destination_port, packet.source_port, packet.destination_qp, packet.source_qp,
          TrafficOf(packet.opcode)};
}

std::string CauseOf(const Rule& rule) { return absl::StrFormat("fault rule \"%s\"", rule.text); }

Traffic TrafficOf(Opcode opcode) {
  switch (opcode) {
    case Opcode::kSend:
      return Traffic::kSend;
    case Opcode::kWrite:
    case Opcode::kAtomicWrite:
    case Opcode::kFlush:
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

Injector::Injector(Node& node, ConnectionManager& connections, PacketFilter& filter,
                   Process process)
    : Timer(node.timers()),
      node_(node),
      connections_(connections),
      filter_(filter),
      process_(std::move(process)),
      born_(Now()) {}

Injector::~Injector() {
  node_.set_interceptor(nullptr);
  filter_.set_fault_judge(nullptr);
}

absl::StatusOr<int> Injector::Add(const Rule& rule, Installation installation) {
  if (entries_.size() == kMaxEntries) {
    return ErrnoError(E2BIG, "the limit is %d fault rules in one process", kMaxEntries);
  }
  // It may have been parsed for another topology.
  if (rule.host >= node_.topology().hosts().size())
    return ErrnoError(ENODEV, "the rule's host does not exist");
  if (const absl::Status exists = CheckExists(rule.place(), node_.topology()); !exists.ok()) {
    return ErrnoError(ENODEV, "%s", exists.message());
  }
  const bool applies = rule.process.empty() ||
                       absl::EqualsIgnoreCase(rule.process, process_.program) ||
                       rule.process == absl::StrCat(process_.number);
  std::shared_ptr<RuleState> state = installation.shared_state;
  if (state == nullptr) state = std::make_shared<RuleState>();
  Trigger trigger(rule, node_.topology(), installation.start, installation.seed);
  entries_.push_back(
      {next_id_, std::move(trigger), std::move(installation), std::move(state), applies});
  UpdateHooks();
  CatchUp();
  return next_id_++;
}

bool Injector::Remove(int id) {
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  if (entry == entries_.end()) return false;
  const Time now = Now();
  if (entry->is_outage() && entry->applies) {
    entry->state->removed.Replace(std::nullopt, now);
    FollowOutage(*entry, now);
    const std::optional<Outage> last = entry->outages().Latest(now);
    if (entry->rule().kind == FaultKind::kCrash && last.has_value()) {
      NoteCrash(*entry->rule().host, last->end);
    }
  }
  const bool was_jitter = entry->rule().kind == FaultKind::kJitter;
  entries_.erase(entry);
  if (was_jitter) ReleaseJitter();
  UpdateHooks();
  return true;
}

void Injector::NoteCrash(HostIndex host, Time time) {
  if (time < born_) return;
  restarts_[host] = std::max(restarts_[host], time);
  UpdateHooks();
}

// Without rules the data path pays only a test for null. A crash is remembered beyond its rule,
// since the death that it caused may be noticed later.
void Injector::UpdateHooks() {
  const bool moves_data = std::ranges::any_of(
      entries_, [](const Entry& entry) { return entry.applies && entry.rule().acts_throughout(); });
  if (!moves_data) placement_.reset();
  if (moves_data && !placement_.has_value())
    placement_.emplace(node_, static_cast<Placement::Rules&>(*this));
  node_.set_interceptor(entries_.empty() && restarts_.empty() ? nullptr : this);
  filter_.set_fault_judge(entries_.empty() ? PacketJudge()
                                           : [this](const Frame& packet) { return Judge(packet); });
}

std::optional<uint64_t> Injector::CountOf(int id) const {
  const auto entry = std::ranges::find(entries_, id, &Entry::id);
  return entry != entries_.end() ? std::optional(entry->fired) : std::nullopt;
}

Injector::Entry* Injector::Pick(FaultKind kind, const MatchContext& context, const char* call) {
  for (Entry& entry : entries_) {
    const Rule& rule = entry.rule();
    if (rule.kind != kind || !entry.applies || !entry.trigger.IsOpen(Now())) continue;
    // It will meet this connection when it opens.
    if (kind == FaultKind::kCmEvent && !entry.has_opened) continue;
    if (call != nullptr && (rule.call.empty() ? !CreatesResource(call) : rule.call != call))
      continue;
    if (!entry.trigger.Picks(context)) continue;
    Fire(entry, context);
    if (call != nullptr && entry.installation.on_failed_call)
      entry.installation.on_failed_call(call);
    return &entry;
  }
  return nullptr;
}

void Injector::Fire(Entry& entry, const MatchContext& context) {
  ++entry.state->fired;
  NoteFiring(entry, context);
}

void Injector::NoteFiring(Entry& entry, const MatchContext& context) {
  ++entry.fired;
  node_.observers().Tell(&Observer::OnFault, entry.rule().text, context.port, context.qp);
}

absl::Status Injector::OnCall(const char* call, PortId device, uint32_t qp) {
  MatchContext context = {.port = device, .qp = qp};
  if (device == kNoPort) context.host = node_.current_host();
  const Entry* entry = Pick(FaultKind::kFailCall, context, call);
  if (entry == nullptr) return absl::OkStatus();
  return ErrnoError(entry->rule().error, "fault rule \"%s\" failed %s with %s", entry->rule().text,
                    call, ErrnoName(entry->rule().error));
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

// Packets are lost in the peer's process, where we cannot see which rule fired. So this names every
// rule that could have.
std::string Injector::Blame(const QueuePair& qp, ibv_wc_status status) const {
  const Header request = qp.HeaderFor(Opcode::kSend);
  const MatchContext outbound = ContextOf(request);
  const MatchContext inbound = ContextOf(ReplyTo(request, Opcode::kAck));
  std::string blame;
  for (const Entry& entry : entries_) {
    if (Now() >= entry.trigger.opens() &&
        (entry.trigger.SelectsPath(outbound) || entry.trigger.SelectsPath(inbound)) &&
        CanCause(entry.rule(), status, qp.oldest_send().is_forced_to_fail)) {
      absl::StrAppend(&blame, blame.empty() ? "" : ", ", CauseOf(entry.rule()));
    }
  }
  return blame;
}

void Injector::OnTimer() {
  CatchUp();
  PauseIfDue();
}

void Injector::CatchUp() {
  const Time now = Now();
  ScheduleDeferred(now);
  Time next = kNever;
  for (const DeferredQp& deferred : deferred_) next = std::min(next, deferred.due);
  for (Entry& entry : entries_) {
    if (!entry.applies) continue;
    if (entry.is_outage()) {
      FollowOutage(entry, now);
      next = std::min(next, entry.outages().NextChange(now));
    } else if (now < entry.trigger.opens()) {
      next = std::min(next, entry.trigger.opens());
    } else if (!std::exchange(entry.has_opened, true)) {
      StrikeReadyQps(entry);
      StrikeEstablishedConnections(entry);
    }
  }
  if (must_pause_) next = now;
  if (next == kNever) return StopTimer();
  StartTimer(next);
}

}  // namespace fauxband::emu
