#include "provider/core/cno.h"

#include <algorithm>

#include "provider/core/evd.h"
#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

// CNO-FD-1: the header's masks are not separate bits.
constexpr unsigned kAllFields = DAT_CNO_FIELD_PROXY | DAT_CNO_FIELD_ALL;

// DAT has no attribute that limits CNOs. A CNO is useless without an EVD, so the EVD limit applies.
bool IsAtLimit(const Ia& ia) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  return ia.CountOf(Cno::kType) >= ia.limits().max_evds;
}

}  // namespace

DAT_RETURN Cno::Create(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* result) {
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG3);
  if (IsAtLimit(ia)) return OutOf(DAT_RESOURCE_MEMORY);
  *result = ia.Make<Cno>(agent, std::nullopt).handle();
  return kOk;
}

DAT_RETURN Cno::CreateWithDescriptor(Ia& ia, DAT_FD* descriptor, DAT_CNO_HANDLE* result) {
  if (descriptor == nullptr) return BadArgument(DAT_INVALID_ARG2);
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG3);
  if (IsAtLimit(ia)) return OutOf(DAT_RESOURCE_MEMORY);
  absl::StatusOr<EventFlag> flag = EventFlag::Create();
  if (!flag.ok()) return Refuse(flag.status(), DAT_RESOURCE_MEMORY);
  *descriptor = flag->fd();
  *result = ia.Make<Cno>(DAT_OS_WAIT_PROXY_AGENT{}, *std::move(flag)).handle();
  return kOk;
}

Cno::Cno(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, std::optional<EventFlag> descriptor)
    : Object(ia, kType),
      agent_(agent),
      descriptor_(std::move(descriptor)),
      notifier_(ia.device().CreateNotifier()) {}

DAT_RETURN Cno::Free() {
  if (in_use() || !sleepers_.empty()) return BadState(DAT_INVALID_STATE_CNO_IN_USE);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN Cno::Query(DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* result) const {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, kAllFields, result));
  *result = {.ia_handle = ia().consumer_handle(), .proxy_type = DAT_PROXY_TYPE_NONE};
  if (descriptor_) {
    result->proxy_type = DAT_PROXY_TYPE_FD;
    result->proxy.fd = descriptor_->fd();
  } else if (agent_.proxy_agent_func != nullptr) {
    result->proxy_type = DAT_PROXY_TYPE_AGENT;
    result->proxy.agent = agent_;
  }
  return kOk;
}

DAT_RETURN Cno::ModifyAgent(DAT_OS_WAIT_PROXY_AGENT agent) {
  agent_ = agent;
  return kOk;
}

DAT_RETURN Cno::Wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  if (evd == nullptr) return BadArgument(DAT_INVALID_ARG3);
  ia().dispatcher().Progress();
  if (!pending_.empty()) {
    *evd = pending_.front();
    pending_.erase(pending_.begin());
    UpdateDescriptor();
    return kOk;
  }
  Sleeper sleeper = {Waiter(notifier_)};
  sleepers_.push_back(&sleeper);
  const Waiter::Outcome outcome =
      sleeper.waiter.Wait(ia(), ia().dispatcher().DeadlineAfter(timeout));
  if (outcome != Waiter::Outcome::kAborted) std::erase(sleepers_, &sleeper);
  *evd = outcome == Waiter::Outcome::kReady ? sleeper.evd : nullptr;
  switch (outcome) {
    case Waiter::Outcome::kTimedOut:
      return Error(DAT_QUEUE_EMPTY);
    case Waiter::Outcome::kInterrupted:
      return Error(DAT_INTERRUPTED_CALL, DAT_SUB_INTERRUPTED);
    case Waiter::Outcome::kStuck:
      return Error(DAT_ABORT);
    default:
      return kOk;
  }
}

DAT_RETURN Cno::LastTrigger(DAT_EVD_HANDLE* evd) {
  if (evd == nullptr) return BadArgument(DAT_INVALID_ARG2);
  ia().dispatcher().Progress();
  *evd = last_;
  if (descriptor_) pending_.clear();
  UpdateDescriptor();
  return kOk;
}

void Cno::Trigger(const Evd& evd) {
  last_ = evd.handle();
  CallAgent(last_);
  for (Sleeper* sleeper : sleepers_) {
    if (!sleeper->waiter.is_waiting()) continue;
    sleeper->evd = last_;
    return sleeper->waiter.Wake(Waiter::Outcome::kReady);
  }
  if (std::ranges::count(pending_, last_) == 0) pending_.push_back(last_);
  UpdateDescriptor();
}

void Cno::Forget(const Evd& evd) {
  if (last_ == evd.handle()) last_ = nullptr;
  std::erase(pending_, evd.handle());
  UpdateDescriptor();
  if (!in_use()) ReleaseWaiters();
}

void Cno::ReleaseWaiters() {
  for (Sleeper* sleeper : std::exchange(sleepers_, {})) {
    sleeper->waiter.Wake(Waiter::Outcome::kAborted);
  }
}

void Cno::Dismiss() {
  ReleaseWaiters();
  CallAgent(nullptr);
}

// CNO-AGENT-1. The agent may call DAT, so it runs with no lock held.
void Cno::CallAgent(DAT_EVD_HANDLE evd) {
  if (agent_.proxy_agent_func == nullptr) return;
  provider().lock().AfterUnlock([agent = std::exchange(agent_, {}), evd] {
    agent.proxy_agent_func(agent.instance_data, evd);
  });
}

void Cno::UpdateDescriptor() {
  if (!descriptor_) return;
  // Raises the descriptor even if it was raised before, since the consumer may have read it empty.
  if (!pending_.empty()) {
    descriptor_->Raise();
  } else if (descriptor_raised_) {
    descriptor_->Clear();
  }
  descriptor_raised_ = !pending_.empty();
}

}  // namespace fauxband::provider
