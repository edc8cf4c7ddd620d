// Finding the process that a frame is for, and writing to it.

#include <algorithm>
#include <utility>

#include "base/guest_scope.h"
#include "base/os.h"
#include "emu/link/peers.h"

namespace fauxband::emu {
namespace {

// A fabric on which all talk to all has at most this many wide queues, which is 520 MiB.
constexpr size_t kWideQueuesInAll = 2048;
constexpr size_t kFewestWideQueues = 4;
// A narrow queue that has carried this much takes the place of a wide one. It is far more than the
// pages that the swap costs.
constexpr uint64_t kLapsToWiden = 256;

}  // namespace

Outbox* Peers::OutboxToMember(ProcessNumber number) {
  Peer* peer = FindOrConnect(number);
  return peer != nullptr ? &OutboxOf(*peer) : nullptr;
}

// Makes it the last route.
[[gnu::noinline]] bool Peers::FindRoute(QpBlock block) {
  auto route = routes_.find(block);
  if (route == routes_.end()) {
    if (block >= BlockOf(kMaxHosts, 0)) return false;
    const GuestScope guest;
    const std::optional<ProcessNumber> lessee = membership_.FindLessee(block);
    Peer* peer = lessee.has_value() ? FindOrConnect(*lessee) : nullptr;
    // The timer deals with a descriptor that the program has closed.
    if (peer == nullptr && listener_.valid() && CheckLost()) StartTicking();
    if (peer == nullptr) return false;
    route = routes_.emplace(block, peer).first;
  }
  last_block_ = block;
  last_route_ = route->second;
  return true;
}

bool Peers::IsStarved(QpBlock block) {
  const auto route = routes_.find(block);
  if (route == routes_.end()) return false;
  Peer& peer = *route->second;
  return peer.made.has_value() && peer.outbox.writer().LookAtReader() == 0 &&
         membership_.IsStarved(peer.member.number);
}

void Peers::Flush() {
  while (!unflushed_.empty()) {
    Peer& peer = unflushed_.PopFront();
    peer.is_unflushed = false;
    FrameWriter& writer = peer.outbox.writer();
    if (writer.TakeDoorbell()) Ring(peer.link());
    if (peer.outbox.is_held_up() || writer.is_broken() ||
        (!writer.is_wide() && writer.laps() >= kLapsToWiden))
      AttendTo(peer);
  }
}

[[gnu::noinline]] void Peers::AttendTo(Peer& peer) {
  if (peer.outbox.is_held_up()) held_up_.PushBack(peer);
  if (peer.outbox.keeps_unreliable_waiting()) StartTicking();
  FrameWriter& writer = peer.outbox.writer();
  if (writer.is_broken()) {
    ReportGarbage(peer.member);
    writer = FrameWriter();
    peer.link().Break();
  } else if (!writer.is_wide() && writer.laps() >= kLapsToWiden) {
    Widen(peer);
    KeepToWideLimit();
  }
}

bool Peers::has_backlog() const {
  return std::ranges::any_of(peers_,
                             [](const auto& entry) { return entry.second->outbox.has_backlog(); });
}

// Flush puts it back, at the end, if it is still held up.
void Peers::ResumeOne() {
  OutboxOf(held_up_.front()).Resume([this] { receiver_->TransmitScheduled(); });
}

void Peers::ResumeAll() {
  Flush();
  while (!held_up_.empty()) ResumeOne();
}

size_t Peers::WideLimit() const {
  return std::max(kWideQueuesInAll / linked_.size(), kFewestWideQueues);
}

void Peers::Widen(Peer& peer) {
  wide_.push_back(&peer);
  peer.outbox.writer().SetWide(true);
}

void Peers::KeepToWideLimit() {
  for (; wide_.size() > WideLimit(); wide_.pop_front()) {
    untrimmed_.push_back(wide_.front());
    wide_.front()->outbox.writer().SetWide(false);
    StartTicking();
  }
}

bool Peers::TrimQueues() {
  std::erase_if(untrimmed_, [this](Peer* peer) { return OutboxOf(*peer).writer().Trim(); });
  return !untrimmed_.empty();
}

bool Peers::ReviewStalls() {
  bool any = false;
  for (const auto& [number, peer] : peers_) {
    if (!peer->outbox.keeps_unreliable_waiting()) continue;
    any = true;
    if (!peer->outbox.Review(kTick)) continue;
    Complain(
        absl::StrFormat("UD and UC packets for process %d of the fabric are lost: it has stopped, "
                        "with 16 MiB of them to read",
                        number));
  }
  return any;
}

}  // namespace fauxband::emu
