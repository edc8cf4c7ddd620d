// What a program can see after a step, with no number that differs from run to run.

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/verbs_names.h"
#include "conformance/differential/world.h"

namespace fauxband::differential {
namespace {

using Stage = End::Stage;

// Far longer than a request's retries take.
constexpr std::chrono::milliseconds kPatience(400);

std::string Digest(const void* bytes, size_t size) {
  return absl::StrFormat(
      "%04x", std::hash<std::string_view>()({static_cast<const char*>(bytes), size}) & 0xffff);
}

Stage StageAfter(const rdma_cm_event& event, Stage before) {
  switch (event.event) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return before == Stage::kResolving ? Stage::kResolved : before;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return before == Stage::kRouting ? Stage::kRouted : before;
    case RDMA_CM_EVENT_CONNECT_REQUEST:
      return Stage::kRequested;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      return Stage::kResponded;
    case RDMA_CM_EVENT_ESTABLISHED:
      return Stage::kEstablished;
    default:
      return Stage::kOver;
  }
}

std::string Describe(const rdma_cm_event& event) {
  const rdma_conn_param& terms = event.param.conn;
  std::string text =
      absl::StrCat("cm ", absl::StripPrefix(rdma_event_str(event.event), "RDMA_CM_EVENT_"));
  if (event.status != 0) absl::StrAppend(&text, " status=", event.status);
  if (terms.private_data_len != 0)
    absl::StrAppend(&text, " data=", terms.private_data_len, ":",
                    Digest(terms.private_data, terms.private_data_len));
  if (event.status == 0 && event.event >= RDMA_CM_EVENT_CONNECT_REQUEST &&
      event.event <= RDMA_CM_EVENT_ESTABLISHED) {
    absl::StrAppendFormat(&text, " in=%d out=%d flow=%d retry=%d rnr=%d srq=%d",
                          terms.responder_resources, terms.initiator_depth, terms.flow_control,
                          terms.retry_count, terms.rnr_retry_count, terms.srq);
  }
  return text;
}

}  // namespace

std::vector<std::string> World::Observe(bool takes_cm_events) {
  device_.AwaitKernel();
  // Taking an event can send a message.
  while (takes_cm_events && TakeCmEvent()) device_.AwaitKernel();
  for (End& end : ends_) AwaitRequests(end);
  for (End& end : ends_) NoteChanges(end);
  TakeAsyncEvents();
  TakeCqEvents();
  // Only what comes from one queue of one end has an order.
  std::ranges::stable_sort(observed_, {},
                           [](const std::string& line) { return line.substr(0, line.find(' ')); });
  return std::exchange(observed_, {});
}

void World::Note(const End& end, const std::string& what) {
  observed_.push_back(absl::StrCat(end.name, ".", what));
}

void World::AwaitRequests(End& end) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (TakeCompletions(end);
       !end.requests.empty() && !end.is_stuck && StateOf(end.qp()) == IBV_QPS_RTS;
       TakeCompletions(end)) {
    end.is_stuck = std::chrono::steady_clock::now() > deadline;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    device_.AwaitKernel();
  }
}

void World::TakeCompletions(End& end) {
  if (end.memory == nullptr) return;
  for (ibv_wc wc; ibv_poll_cq(end.send_cq.get(), 1, &wc) == 1;) {
    std::string text = absl::StrCat("send ", wc.wr_id, " ", StatusName(wc.status));
    end.window_is_bound |= wc.status == IBV_WC_SUCCESS && wc.opcode == IBV_WC_BIND_MW;
    const auto request = end.requests.extract(wc.wr_id);
    if (wc.status == IBV_WC_SUCCESS) absl::StrAppend(&text, " opcode=", wc.opcode);
    if (wc.status == IBV_WC_SUCCESS && request && request.mapped() > 0)
      absl::StrAppend(&text, " data=", Digest(&(*end.memory)[kSink], request.mapped()));
    Note(end, text);
  }
  for (ibv_wc wc; ibv_poll_cq(end.receive_cq.get(), 1, &wc) == 1;) {
    auto* const slot = std::ranges::find(end.receives, wc.wr_id);
    std::string text = absl::StrCat("recv ", wc.wr_id, " ", StatusName(wc.status));
    if (slot != end.receives.end()) {
      *slot = 0;
      if (wc.status == IBV_WC_SUCCESS)
        text += DescribeReceive(end, wc, slot - end.receives.begin());
    }
    Note(end, text);
  }
}

std::string World::DescribeReceive(const End& end, const ibv_wc& wc, uint32_t page) const {
  std::string text = absl::StrFormat(" opcode=%d length=%d", wc.opcode, wc.byte_len);
  const bool is_datagram = end.qp() != nullptr && end.qp()->qp_type == IBV_QPT_UD;
  const uint32_t start = is_datagram ? sizeof(ibv_grh) : 0;
  if (wc.opcode == IBV_WC_RECV && wc.byte_len >= start && wc.byte_len <= kPage) {
    absl::StrAppend(&text, " data=",
                    Digest(&(*end.memory)[kReceives + page * kPage + start], wc.byte_len - start));
  }
  for (const End& sender : ends_) {
    if (is_datagram && sender.qp() != nullptr && sender.qp()->qp_num == wc.src_qp)
      absl::StrAppend(&text, " from=", sender.name);
  }
  if (is_datagram && (wc.wc_flags & IBV_WC_GRH) != 0) text += " grh";
  if ((wc.wc_flags & IBV_WC_WITH_IMM) != 0) absl::StrAppend(&text, " immediate=", wc.imm_data);
  if ((wc.wc_flags & IBV_WC_WITH_INV) != 0) text += " invalidated";
  return text;
}

void World::NoteChanges(End& end) {
  if (end.memory == nullptr) return;
  TakeCompletions(end);
  const ibv_qp_state state = end.qp() != nullptr ? StateOf(end.qp()) : IBV_QPS_UNKNOWN;
  if (std::exchange(end.known_state, state) != state)
    Note(end, absl::StrCat("qp ", StateName(state)));
  const std::span target(&(*end.memory)[kTarget], kPage);
  if (std::ranges::equal(target, end.known_target)) return;
  end.known_target.assign(target.begin(), target.end());
  Note(end, "target " + Digest(target.data(), kPage));
}

void World::TakeAsyncEvents() {
  for (ibv_async_event event; ibv_get_async_event(device_.context, &event) == 0;
       ibv_ack_async_event(&event)) {
    const auto* owner = std::ranges::find_if(ends_, [&event](const End& end) {
      return std::ranges::count(std::array<void*, 4>{end.qp(), end.srq.get(), end.send_cq.get(),
                                                     end.receive_cq.get()},
                                event.element.qp) > 0;
    });
    observed_.push_back(absl::StrCat(owner != ends_.end() ? owner->name : "device", ".event ",
                                     ibv_event_type_str(event.event_type)));
  }
}

void World::TakeCqEvents() {
  ibv_cq* cq = nullptr;
  for (void* owner = nullptr; ibv_get_cq_event(cq_channel_.get(), &cq, &owner) == 0;
       ibv_ack_cq_events(cq, 1)) {
    const End& end = *static_cast<End*>(owner);
    Note(end, cq == end.send_cq.get() ? "send_cq wakes" : "recv_cq wakes");
  }
}

// Gives the id of a request to an end that has none. Null if there is no such end.
End* World::Adopt(rdma_cm_id* id) {
  auto* const end = std::ranges::find_if(ends_, [](const End& each) { return each.id == nullptr; });
  if (end == ends_.end()) return nullptr;
  end->id.reset(id);
  ShortenTimeout(id);
  for (End& other : ends_) {
    if (other.stage != Stage::kConnecting ||
        rdma_get_src_port(other.id.get()) != rdma_get_dst_port(id))
      continue;
    end->peer = &other;
    other.peer = end;
  }
  return end;
}

bool World::TakeCmEvent() {
  rdma_cm_event* taken = nullptr;
  if (rdma_get_cm_event(cm_channel(), &taken) != 0) return false;
  const rdma_cm_event event = *taken;
  const std::string text = Describe(event);
  rdma_ack_cm_event(taken);
  // When that comes is a matter of timing.
  if (event.event == RDMA_CM_EVENT_TIMEWAIT_EXIT) return true;
  End* end = std::ranges::find(ends_, event.id, [](const End& each) { return each.id.get(); });
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) end = Adopt(event.id);
  if (end == nullptr) {
    observed_.push_back("nobody." + text);
    rdma_destroy_id(event.id);
    return true;
  }
  end->stage = StageAfter(event, end->stage);
  Note(*end, text);
  return true;
}

}  // namespace fauxband::differential
