#include "emu/checks/checker.h"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "emu/checks/stacks.h"
#include "emu/hca/completion_queue.h"

namespace fauxband::emu {
namespace {

// One finding for each program or library that has left objects, so that each can be suppressed.
struct Leak {
  // As "1 QP on faux0".
  std::vector<std::string> objects;
  std::vector<Evidence> origins;
};

void NoteLeaks(const Quota& quota, const char* noun, const std::string& place,
               std::map<std::string, Leak>& by_file) {
  constexpr size_t kOriginsShown = 3;
  std::vector<std::pair<const CallStack*, int>> origins(quota.origins().begin(),
                                                        quota.origins().end());
  // Not by their addresses, which differ between runs.
  std::ranges::stable_sort(origins, {}, [](const auto& origin) {
    return origin.first->empty() ? 0 : origin.first->front().offset;
  });
  std::map<std::string, int> counts;
  for (const auto& [stack, count] : origins) {
    if (count == 0) continue;
    const std::string file = stack->empty() ? "" : stack->front().file;
    counts[file] += count;
    std::vector<Evidence>& shown = by_file[file].origins;
    if (shown.size() < kOriginsShown) shown.push_back({"one was made at", stack});
  }
  for (const auto& [file, count] : counts)
    by_file[file].objects.push_back(absl::StrCat(Counted(count, noun), " on ", place));
}

std::array<std::pair<Quota*, const char*>, 7> QuotasOf(Adapter& adapter) {
  Adapter::Quotas& quotas = adapter.quotas();
  return {{{&quotas.qp, "QP"},
           {&quotas.srq, "SRQ"},
           {&quotas.cq, "CQ"},
           {&quotas.ah, "address handle"},
           {&quotas.mw, "memory window"},
           {&quotas.mr, "memory region"},
           {&quotas.pd, "PD"}}};
}

}  // namespace

Checker::Checker(Node& node, const ConnectionManager& connections, bool fail_the_run,
                 const std::string& fabric)
    : node_(node),
      connections_(connections),
      findings_(fail_the_run),
      requests_(findings_, Variable(kRunFolderVariable), fabric) {}

void Checker::Enable(Checks checks) {
  using enum Check;
  findings_.Enable(checks);
  const auto observe = [&](Observer& observer, std::initializer_list<Check> served) {
    if (std::ranges::any_of(served, [this](Check check) { return findings_.wants(check); })) {
      node_.observers().Add(observer);
    }
  };
  observe(requests_, {kBufferChanged, kTargetChanged, kOverlap, kEarlyDeregister, kEarlyDestroy,
                      kEarlyFree, kStaleRegion, kReadDepth, kEmptySegment});
  observe(queues_, {kCqSize, kUnsignalled, kRnr});
  observe(*this, {kLateListen, kPrivateData});
  if (!findings_.wants(kLeak)) return;
  for (Adapter& adapter : node_.adapters()) {
    for (const auto& [quota, noun] : QuotasOf(adapter)) quota->TraceOrigins(CurrentCallStack);
  }
}

void Checker::BeforeSleep(std::span<const CompletionQueue* const> cqs, const char* sleeper) {
  if (!cqs.empty() && std::ranges::none_of(cqs, &CompletionQueue::is_armed)) {
    Add(Check::kSleepUnarmed,
        absl::StrCat(cqs.front()->adapter().label(), ": ", sleeper,
                     " sleeps while no CQ of its channel is armed; each event "
                     "needs an ibv_req_notify_cq of its own"));
  }
  // Completions that came after the arming would have raised an event, so these came before it.
  for (const CompletionQueue* cq : cqs) {
    if (!cq->is_armed_for_any() || cq->size() == 0) continue;
    Add(Check::kSleepNonEmpty,
        absl::StrFormat("%s: %s sleeps while a CQ holds %s from before it was "
                        "armed, for which no event will come; poll after arming",
                        cq->adapter().label(), sleeper, Counted(cq->size(), "completion")));
  }
}

void Checker::AtExit() {
  requests_.TakeMemoryEvents();
  const auto check_events = [this](HeldResource resource, const char* source) {
    if (held(resource) <= 0) return;
    findings_.Add(Check::kUnackedEvents, {{source, nullptr}}, [&] {
      return Description{absl::StrFormat("the process never acknowledged %s from %s",
                                         Counted(held(resource), "event"), source)};
    });
  };
  check_events(HeldResource::kCompletionEvent, "ibv_get_cq_event");
  check_events(HeldResource::kAsyncEvent, "ibv_get_async_event");
  check_events(HeldResource::kConnectionEvent, "rdma_get_cm_event");
  CheckForLeaks();
  findings_.Flush();
}

void Checker::CheckForLeaks() {
  std::map<std::string, Leak> by_file;
  for (Adapter& adapter : node_.adapters()) {
    for (const auto& [quota, noun] : QuotasOf(adapter))
      NoteLeaks(*quota, noun, adapter.label(), by_file);
  }
  // Where these were made is not known, so they go with some of the others.
  const auto note = [&by_file](int64_t count, const char* noun, bool goes_first) {
    if (count <= 0) return;
    std::vector<std::string>& objects =
        (by_file.empty() ? by_file[""] : by_file.rbegin()->second).objects;
    objects.insert(goes_first ? objects.begin() : objects.end(), Counted(count, noun));
  };
  note(held(HeldResource::kInterfaceAdapter), "open DAT IA", /*goes_first=*/true);
  note(connections_.owned_connections(), "connection", /*goes_first=*/false);
  note(connections_.bound_ports(), "bound port", /*goes_first=*/false);
  for (const auto& [file, leak] : by_file) {
    const std::string message = "the process exits with " + absl::StrJoin(leak.objects, ", ");
    findings_.Add(Check::kLeak, leak.origins, [&message] { return Description{message}; });
  }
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
  findings_.Add(Check::kLateListen, {}, [&route] {
    return Description{
        absl::StrCat("nothing listened at ", route.remote.ToString(),
                     " when the request arrived, and only the emulator's grace period saved it; "
                     "listen before telling the peer to connect")};
  });
}

}  // namespace fauxband::emu
