#include "emu/hca/node.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

Node::Node(Host& host, TimerQueue& timers, Profile profile, int devices,
           const std::string& name_prefix)
    : host_(host), timers_(timers), profile_(std::move(profile)) {
  for (int index = 0; index < devices; ++index) {
    by_index_[index] =
        &adapters_.emplace_back(*this, index, devices, absl::StrCat(name_prefix, index));
  }
}

[[gnu::flatten]] void Node::Receive(const Frame& frame) {
  const Header& header = frame.header;
  if (header.destination_qp == kMulticastQp) return ReceiveMulticast(frame);
  Adapter* adapter = by_index_[header.destination_device];
  QueuePair* qp = adapter != nullptr ? adapter->qps().Find(header.destination_qp) : nullptr;
  if (header.opcode == Opcode::kProbe) return ReceiveProbe(header, qp);
  if (qp != nullptr) qp->Receive(frame);
}

[[gnu::noinline]] void Node::ReceiveProbe(const Header& probe, QueuePair* qp) {
  if (qp == nullptr) return EchoProbe(host_, probe, WhyNoQpAt(probe.destination_device));
  if (!qp->DeferProbe(probe)) EchoProbe(host_, probe, qp->WhyUnanswered(probe));
}

std::string Node::WhyNoQpAt(DeviceIndex device) const {
  if (device >= adapters_.size()) return "the LID or GID in ah_attr leads to no device";
  return adapters_[device].name() + " has no such QP";
}

[[gnu::noinline]] void Node::ReceiveMulticast(const Frame& frame) {
  if (!frame.header.has(Header::kGlobalRoute)) return;
  const ibv_gid group = Load<ibv_grh>(frame.payload).dgid;
  for (Adapter& adapter : adapters_) {
    for (QueuePair* qp : adapter.multicast_groups().Members(group)) qp->Receive(frame);
  }
}

[[gnu::flatten]] void Node::Transmit() {
  size_t blocked = 0;
  for (QueuePair* qp : scheduled_) {
    // It stays marked during its turn, so the list does not grow under this loop.
    if (qp->Transmit() == Flow::kBlocked) {
      scheduled_[blocked++] = qp;
    } else {
      qp->scheduled_ = false;
    }
  }
  scheduled_.erase(scheduled_.begin() + static_cast<ptrdiff_t>(blocked), scheduled_.end());
  // Whoever is first takes all the room that has come free, so they take turns at being first.
  if (blocked > 1) std::ranges::rotate(scheduled_, scheduled_.begin() + 1);
}

void Node::OnMemberLost(Member member) {
  for (Adapter& adapter : adapters_) {
    for (const auto& [number, qp] : adapter.qps()) qp->OnMemberLost(member);
  }
}

void Node::Schedule(QueuePair& qp) {
  if (!std::exchange(qp.scheduled_, true)) scheduled_.push_back(&qp);
}

void Node::Unschedule(QueuePair& qp) {
  if (std::exchange(qp.scheduled_, false)) std::erase(scheduled_, &qp);
}

absl::Status Node::ChangeLockedMemory(uint64_t from_bytes, uint64_t to_bytes) {
  const uint64_t others = locked_bytes_ - from_bytes;
  const uint64_t limit = profile_.limits.locked_memory;
  if (limit != 0 && to_bytes > limit - others) {
    return ErrnoError(ENOMEM, "pinning %d bytes beside %d would pass the limit locked_memory = %d",
                      to_bytes, others, limit);
  }
  locked_bytes_ = others + to_bytes;
  return absl::OkStatus();
}

void Node::UpdateMulticastInterest() {
  host_.SetMulticastInterest(std::ranges::any_of(
      adapters_, [](Adapter& adapter) { return !adapter.multicast_groups().empty(); }));
}

}  // namespace fauxband::emu
