#include "emu/checks/buffer_checks.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "emu/hca/adapter.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

void BufferChecks::OnStateChange(QueuePair& qp, ibv_qp_state /*previous*/) {
  if (qp.state() == IBV_QPS_RESET || TraitsOf(qp.state()).flushes_sends) Forget(qp);
}

void BufferChecks::OnSendPosted(QueuePair& qp, size_t position) {
  const SendWqe& posted = qp.sends()[position];
  std::deque<Request>& queue = unfinished_[KeyOf(qp)];
  Request request = {&qp, posted.wr_id, posted.operation->name, posted.operation->expects_data()};
  if (!posted.has(IBV_SEND_INLINE)) {
    const std::span<const ibv_sge> list = qp.sends().ListOf(qp.sends()[position]);
    request.list.assign(list.begin(), list.end());
  }
  // A fence lets a request send what an earlier read has yet to bring.
  const bool awaits_read =
      posted.has(IBV_SEND_FENCE) && std::ranges::any_of(queue, &Request::is_read);
  if (findings_.wants(Check::kBufferChanged) && !request.is_read && !awaits_read) {
    request.digest = Digest(request);
  }
  queue.push_back(std::move(request));
}

void BufferChecks::OnSendEnd(QueuePair& qp, ibv_wc_status status) {
  std::deque<Request>& queue = unfinished_[KeyOf(qp)];
  if (queue.empty()) return;  // It is being flushed.
  if (status == IBV_WC_SUCCESS) finished_[qp.adapter().id()].push_back(std::move(queue.front()));
  queue.pop_front();
}

void BufferChecks::BeforeDelivery(QueuePair& qp) { Release(qp.adapter().id()); }

// A program that holds both ends of a connection learns of its sends from its receives too.
void BufferChecks::OnPolled(CompletionQueue& /*cq*/) {
  for (const auto& [device, requests] : finished_) Release(device);
}

void BufferChecks::BeforeDeregistration(Adapter& adapter, uint32_t lkey) {
  const auto check = [&](const auto& requests) {
    const auto user = std::ranges::find_if(requests, [&](const Request& request) {
      return &request.qp->adapter() == &adapter &&
             std::ranges::count(request.list, lkey, &ibv_sge::lkey) > 0;
    });
    if (user == requests.end()) return;
    findings_.Add(Check::kEarlyDeregister,
                  absl::StrFormat("%s uses the region with lkey 0x%06x, which was deregistered "
                                  "before the request's completion was polled",
                                  Describe(*user), lkey));
  };
  check(finished_[adapter.id()]);
  for (const auto& [key, requests] : unfinished_) check(requests);
}

BufferChecks::QpKey BufferChecks::KeyOf(const QueuePair& qp) {
  return {qp.adapter().id(), qp.number()};
}

std::string BufferChecks::Describe(const Request& request) {
  return absl::StrFormat("%s: %s (wr_id %d)", request.qp->name(), request.name, request.wr_id);
}

std::optional<uint64_t> BufferChecks::Digest(const Request& request) {
  const KeyTable& keys = request.qp->adapter().keys();
  const uint64_t length = TotalLength(request.list);
  std::array<char, 4096> block;
  uint64_t digest = 0;
  for (uint64_t offset = 0; offset < length; offset += block.size()) {
    const std::span part(block.data(), std::min<uint64_t>(block.size(), length - offset));
    const absl::Status read = keys.Gather(
        request.qp->accessor(), request.qp->TagFor(DmaTag::Cause::kSendQueue, request.wr_id),
        request.list, offset, std::as_writable_bytes(part));
    if (!read.ok()) return std::nullopt;
    digest =
        digest * 0x9e3779b97f4a7c15 + std::hash<std::string_view>()({part.data(), part.size()});
  }
  return digest;
}

void BufferChecks::Release(PortId device) {
  std::vector<Request>& requests = finished_[device];
  for (const Request& request : requests) {
    if (!request.digest.has_value()) continue;
    if (Digest(request).value_or(*request.digest) == *request.digest) continue;
    findings_.Add(
        Check::kBufferChanged,
        absl::StrFormat("%s: its %d bytes at %#x changed between the post and the poll "
                        "of its completion; an adapter may read them at any time",
                        Describe(request), TotalLength(request.list), request.list.front().addr));
  }
  requests.clear();
}

void BufferChecks::Forget(QueuePair& qp) {
  unfinished_.erase(KeyOf(qp));
  std::erase_if(finished_[qp.adapter().id()],
                [&qp](const Request& request) { return request.qp == &qp; });
}

}  // namespace fauxband::emu
