#include "emu/checks/checker.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "emu/hca/completion_queue.h"

namespace fauxband::emu {
namespace {

std::string ThisProcess(const Node& node) {
  const Topology& topology = node.topology();
  const bool names_host = topology.has_many_hosts() && node.hosts().count == 1;
  return absl::StrCat(program_invocation_short_name, " (pid ", getpid(), ")",
                      names_host ? " on " + topology.hosts()[node.hosts().first].name : "");
}

}  // namespace

std::string Counted(int64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

Checker::Checker(Node& node, const ConnectionManager& connections, Checks checks, bool fail_the_run)
    : node_(node), connections_(connections), findings_(checks, fail_the_run) {
  const auto observe = [&](Observer& observer, std::initializer_list<Check> served) {
    if (std::ranges::any_of(served, [this](Check check) { return findings_.wants(check); })) {
      node.observers().Add(observer);
    }
  };
  observe(buffers_, {Check::kBufferChanged, Check::kEarlyDeregister});
  observe(queues_, {Check::kCqSize, Check::kUnsignalled, Check::kRnr});
  observe(*this, {Check::kLateListen, Check::kPrivateData});
}

void Checker::BeforeSleep(std::span<const CompletionQueue* const> cqs) {
  if (!cqs.empty() && std::ranges::none_of(cqs, &CompletionQueue::is_armed)) {
    Add(Check::kSleepUnarmed,
        absl::StrCat(cqs.front()->adapter().label(),
                     ": ibv_get_cq_event sleeps while no CQ of its channel is armed; each event "
                     "needs an ibv_req_notify_cq of its own"));
  }
  // Completions that came after the arming would have raised an event, so these came before it.
  for (const CompletionQueue* cq : cqs) {
    if (!cq->is_armed_for_any() || cq->size() == 0) continue;
    Add(Check::kSleepNonEmpty,
        absl::StrFormat("%s: ibv_get_cq_event sleeps while a CQ holds %s from before it was "
                        "armed, for which no event will come; poll after arming",
                        cq->adapter().label(), Counted(cq->size(), "completion")));
  }
}

void Checker::AtExit() {
  const auto check_events = [this](HeldResource resource, const char* source) {
    if (held(resource) <= 0) return;
    Add(Check::kUnackedEvents,
        absl::StrFormat("%s never acknowledged %s from %s", ThisProcess(node_),
                        Counted(held(resource), "event"), source));
  };
  check_events(HeldResource::kCompletionEvent, "ibv_get_cq_event");
  check_events(HeldResource::kAsyncEvent, "ibv_get_async_event");
  check_events(HeldResource::kConnectionEvent, "rdma_get_cm_event");
  CheckForLeaks();
}

void Checker::CheckForLeaks() {
  std::vector<std::string> left;
  const auto note = [&left](int64_t count, const char* noun, absl::string_view place = {}) {
    if (count > 0) left.push_back(absl::StrCat(Counted(count, noun), place));
  };
  note(held(HeldResource::kInterfaceAdapter), "open DAT IA");
  for (Adapter& adapter : node_.adapters()) {
    const Adapter::Quotas& quotas = adapter.quotas();
    const std::string place = " on " + adapter.label();
    note(quotas.qp.users(), "QP", place);
    note(quotas.srq.users(), "SRQ", place);
    note(quotas.cq.users(), "CQ", place);
    note(quotas.ah.users(), "address handle", place);
    note(quotas.mw.users(), "memory window", place);
    note(quotas.mr.users(), "memory region", place);
    note(quotas.pd.users(), "PD", place);
  }
  note(connections_.owned_connections(), "connection");
  note(connections_.bound_ports(), "bound port");
  if (left.empty()) return;
  Add(Check::kLeak, absl::StrCat(ThisProcess(node_), " exits with ", absl::StrJoin(left, ", ")));
}

void Checker::OnConnect(const ConnectRequest& request) {
  if (request.route.space != PortSpace::kReliable ||
      request.private_data.size() <= kReqDataAfterIpHeader) {
    return;
  }
  Add(Check::kPrivateData,
      absl::StrFormat("the request to %s has %d bytes of private data; a provider that connects "
                      "through rdma_cm carries at most %d",
                      request.route.remote.ToString(), request.private_data.size(),
                      kReqDataAfterIpHeader));
}

void Checker::OnLateListener(const Route& route) {
  Add(Check::kLateListen,
      absl::StrCat("nothing listened at ", route.remote.ToString(),
                   " when the request arrived, and only the emulator's grace period saved it; "
                   "listen before telling the peer to connect"));
}

}  // namespace fauxband::emu
