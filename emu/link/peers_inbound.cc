// Reading the frames that other processes have written.

#include <algorithm>
#include <utility>

#include "base/guest_scope.h"
#include "emu/link/peers.h"

namespace fauxband::emu {

size_t Peers::Count(Queues which) const {
  return which == Queues::kAll ? linked_.size() : std::min(linked_.size(), kBusyQueues);
}

// False if the frame is in the name of another process.
bool Peers::Deliver(Peer& peer, Frame& frame) {
  const QpBlock source = BlockOf(HostOf(frame.header.source_port), frame.header.source_qp);
  if (source != peer.last_block && !MaySendFrom(peer, source)) return false;
  frame.in_batch = true;
  frame.sender = peer.member.number;
  receiver_->Receive(frame);
  return true;
}

[[gnu::noinline]] bool Peers::MaySendFrom(Peer& peer, QpBlock block) {
  if (!peer.blocks.contains(block)) {
    const GuestScope guest;
    // The last frames of a process are read after its leases have ended.
    if (block / kQpBlocksPerHost != peer.member.host || own_blocks_.contains(block) ||
        membership_.FindLessee(block).value_or(peer.member.number) != peer.member.number) {
      return false;
    }
    peer.blocks.insert(block);
  }
  peer.last_block = block;
  return true;
}

FrameReader::Outcome Peers::DrainFrom(Peer& peer) {
  return peer.reader->Drain([&](Frame& frame) { return Deliver(peer, frame); });
}

bool Peers::Drain() {
  bool any = false;
  for (size_t index = 0; index < linked_.size();) {
    const FrameReader::Outcome outcome = DrainFrom(*linked_[index]);
    if (outcome != FrameReader::Outcome::kEmpty) AfterFrames(index, outcome);
    if (outcome != FrameReader::Outcome::kGarbage) ++index;
    any |= outcome != FrameReader::Outcome::kEmpty;
  }
  ResumeAll();
  return any;
}

bool Peers::PollBatch() {
  const auto poll = [&](size_t index) {
    if (linked_[index]->reader->empty()) return false;
    PollBatchFrom(index);
    return true;
  };
  if (!held_up_.empty()) ResumeOne();
  bool any = false;
  for (size_t index = 0; index < Count(Queues::kBusy); ++index) any |= poll(index);
  if (linked_.size() <= kBusyQueues) return any;
  if (kBusyQueues + ++next_quiet_ >= linked_.size()) next_quiet_ = 0;
  return poll(kBusyQueues + next_quiet_) || any;
}

bool Peers::has_caught_up() const {
  return std::ranges::all_of(std::span(linked_).first(Count(Queues::kBusy)),
                             [](const Peer* peer) { return peer->reader->empty(); });
}

[[gnu::flatten, gnu::noinline]] void Peers::PollBatchFrom(size_t index) {
  Peer& peer = *linked_[index];
  AfterFrames(index, peer.reader->PollBatch([&](Frame& frame) { return Deliver(peer, frame); }));
}

void Peers::AfterFrames(size_t index, FrameReader::Outcome outcome) {
  Peer& peer = *linked_[index];
  if (outcome == FrameReader::Outcome::kGarbage) {
    ReportGarbage(peer.member);
    return Lose(peer.member);
  }
  if (peer.reader->TakeDoorbell()) Ring(peer.link());
  // A quiet queue that has had frames takes the place of a busy one.
  if (index >= kBusyQueues) std::swap(linked_[index], linked_[next_demoted_++ % kBusyQueues]);
}

void Peers::SetAttention(Attention attention, Queues which) {
  is_polling_ = attention != Attention::kAll;
  for (Peer* peer : std::span(linked_).first(Count(which))) peer->reader->set_attention(attention);
  if (attention != Attention::kNone) FenceStoreFromLoad();
}

}  // namespace fauxband::emu
