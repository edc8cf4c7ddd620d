// Finding the process that a frame is for, and writing to it.

#include <sys/epoll.h>

#include <utility>

#include "base/no_cancel.h"
#include "base/os.h"
#include "emu/link/peers.h"

namespace fauxband::emu {

FrameWriter* Peers::WriterToLessee(QpBlock block) {
  return block == last_block_ || FindRoute(block) ? &WriterOf(*last_route_) : nullptr;
}

FrameWriter* Peers::WriterToMember(ProcessNumber number) {
  Outbox* outbox = FindOrConnect(number);
  return outbox != nullptr ? &WriterOf(*outbox) : nullptr;
}

FrameWriter& Peers::WriterOf(Outbox& outbox) {
  if (!std::exchange(outbox.needs_flush, true)) unflushed_.push_back(&outbox);
  outbox.queue->writer().set_retried(attended_);
  return outbox.queue->writer();
}

// Makes it the last route.
[[gnu::noinline]] bool Peers::FindRoute(QpBlock block) {
  auto route = routes_.find(block);
  if (route == routes_.end()) {
    if (block >= BlockOf(kMaxHosts, 0)) return false;
    const std::optional<ProcessNumber> lessee = membership_.FindLessee(block);
    Outbox* outbox = lessee.has_value() ? FindOrConnect(*lessee) : nullptr;
    if (outbox == nullptr) return false;
    route = routes_.emplace(block, outbox).first;
  }
  last_block_ = block;
  last_route_ = route->second;
  return true;
}

[[gnu::noinline]] Peers::Outbox* Peers::FindOrConnect(ProcessNumber number) {
  if (const auto known = outboxes_.find(number); known != outboxes_.end()) {
    return known->second.get();
  }
  const NoCancel no_cancel;
  const std::optional<Member> member = membership_.FindMember(number);
  if (!member.has_value()) return nullptr;
  unflushed_.reserve(outboxes_.size() + 1);
  auto queue =
      OutboundQueue::Connect(membership_.folder().SocketOf(number), membership_.self(), *member);
  if (queue.ok() && !Watch((*queue)->socket(), EPOLLIN, number)) {
    queue = LastSystemError("cannot watch it");
  }
  if (queue.ok()) {
    auto outbox = std::make_unique<Outbox>(Outbox{*std::move(queue)});
    return (outboxes_[number] = std::move(outbox)).get();
  }
  const int error = ErrnoOf(queue.status());
  if (error != ENOENT && error != ECONNREFUSED && reported_unreachable_.insert(number).second) {
    Report(absl::StrFormat("packets for process %d of the fabric are lost: %s", number,
                           queue.status().message()));
  }
  return nullptr;
}

void Peers::CloseOutbox(ProcessNumber number) {
  const auto closed = outboxes_.extract(number);
  if (closed.empty()) return;
  Outbox* const outbox = closed.mapped().get();
  Unwatch(outbox->queue->socket());
  absl::erase_if(routes_, [outbox](const auto& route) { return route.second == outbox; });
  std::erase(unflushed_, outbox);
  last_block_ = kNoQpBlock;
}

void Peers::SendBacklogs() {
  for (Outbox* outbox : unflushed_) {
    if (outbox->queue->writer().has_backlog()) WriterOf(*outbox).SendBacklog();
  }
}

void Peers::Flush() {
  auto kept = unflushed_.begin();
  for (Outbox* outbox : unflushed_) {
    OutboundQueue& queue = *outbox->queue;
    if (queue.writer().TakeDoorbell()) queue.RingDoorbell();
    if (queue.writer().TakeBreakage()) {
      ReportGarbage(queue.peer());
      queue.Break();
    }
    outbox->needs_flush = queue.writer().has_backlog();
    if (outbox->needs_flush) *kept++ = outbox;
  }
  unflushed_.erase(kept, unflushed_.end());
}

}  // namespace fauxband::emu
