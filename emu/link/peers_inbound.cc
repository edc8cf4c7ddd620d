// Reading the frames that other processes have written.

#include <algorithm>
#include <utility>

#include "emu/link/peers.h"

namespace fauxband::emu {

size_t Peers::Count(Queues which) const {
  return which == Queues::kAll ? inboxes_.size() : std::min(inboxes_.size(), kBusyQueues);
}

// False if the frame is in the name of another process.
bool Peers::Deliver(Inbox& inbox, Frame& frame, Receiver& receiver) {
  const QpBlock source = BlockOf(HostOf(frame.header.source_port), frame.header.source_qp);
  if (source != inbox.last_block && !MaySendFrom(inbox, source)) return false;
  frame.in_batch = true;
  frame.sender = inbox.queue->peer().number;
  receiver.Receive(frame);
  return true;
}

[[gnu::noinline]] bool Peers::MaySendFrom(Inbox& inbox, QpBlock block) {
  const Member& peer = inbox.queue->peer();
  if (!inbox.blocks.contains(block)) {
    // The last frames of a process are read after its leases have ended.
    if (block / kQpBlocksPerHost != peer.host || own_blocks_.contains(block) ||
        membership_.FindLessee(block).value_or(peer.number) != peer.number) {
      return false;
    }
    inbox.blocks.insert(block);
  }
  inbox.last_block = block;
  return true;
}

FrameReader::Outcome Peers::DrainFrom(Inbox& inbox, Receiver& receiver) {
  return inbox.queue->reader().Drain([&](Frame& frame) { return Deliver(inbox, frame, receiver); });
}

bool Peers::Drain(Receiver& receiver) {
  bool any = false;
  for (size_t index = 0; index < inboxes_.size();) {
    const FrameReader::Outcome outcome = DrainFrom(inboxes_[index], receiver);
    if (outcome != FrameReader::Outcome::kEmpty) AfterFrames(index, outcome, receiver);
    if (outcome != FrameReader::Outcome::kGarbage) ++index;
    any |= outcome != FrameReader::Outcome::kEmpty;
  }
  return any;
}

bool Peers::PollBatch(Receiver& receiver) {
  const auto poll = [&](size_t index) {
    if (inboxes_[index].queue->reader().empty()) return false;
    PollBatchFrom(index, receiver);
    return true;
  };
  bool any = false;
  for (size_t index = 0; index < Count(Queues::kBusy); ++index) any |= poll(index);
  if (inboxes_.size() <= kBusyQueues) return any;
  if (kBusyQueues + ++next_quiet_ >= inboxes_.size()) next_quiet_ = 0;
  return poll(kBusyQueues + next_quiet_) || any;
}

bool Peers::has_caught_up() const {
  return std::ranges::all_of(std::span(inboxes_).first(Count(Queues::kBusy)),
                             [](const Inbox& inbox) { return inbox.queue->reader().empty(); });
}

[[gnu::flatten, gnu::noinline]] void Peers::PollBatchFrom(size_t index, Receiver& receiver) {
  Inbox& inbox = inboxes_[index];
  const auto deliver = [&](Frame& frame) { return Deliver(inbox, frame, receiver); };
  AfterFrames(index, inbox.queue->reader().PollBatch(deliver), receiver);
}

void Peers::AfterFrames(size_t index, FrameReader::Outcome outcome, Receiver& receiver) {
  InboundQueue& queue = *inboxes_[index].queue;
  if (outcome == FrameReader::Outcome::kGarbage) {
    ReportGarbage(queue.peer());
    return Lose(queue.peer(), receiver);
  }
  if (queue.reader().TakeDoorbell()) queue.RingDoorbell();
  // A quiet queue that has had frames takes the place of a busy one.
  if (index >= kBusyQueues) std::swap(inboxes_[index], inboxes_[next_demoted_++ % kBusyQueues]);
}

void Peers::SetAttention(Attention attention, Queues which) {
  attended_ = attention != Attention::kAll;
  for (const Inbox& inbox : std::span(inboxes_).first(Count(which))) {
    inbox.queue->reader().set_attention(attention);
  }
  if (attention != Attention::kNone) FenceStoreFromLoad();
}

}  // namespace fauxband::emu
