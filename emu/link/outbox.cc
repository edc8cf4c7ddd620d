#include "emu/link/outbox.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace fauxband::emu {
namespace {

// Once the reader has stalled for this long, unreliable frames go to the backlog.
constexpr Time kBacklogAfter = std::chrono::milliseconds(100);
constexpr size_t kMaxUnreliableBacklog = 16 << 20;
// When that is full they wait again. After this they are dropped, as by an adapter that has used up
// its receives.
constexpr Time kDropAfter = std::chrono::seconds(2);
// Only a peer that sends without ever reading can push the backlog this far.
constexpr size_t kMaxBacklog = 4 * kMaxUnreliableBacklog;

// A multiple of every MTU.
constexpr uint32_t kNarrowRun = 4096;

}  // namespace

[[gnu::noinline]] std::byte* Outbox::ReserveOrWait(Header& header, Link::Sender& sender) {
  const bool skips_the_wait = MaySkipTheWait(header);
  if (header.payload_size > FrameWriter::kNarrowPayload && (skips_the_wait || !writer_.is_wide())) {
    header.payload_size = kNarrowRun;
  }
  if (skips_the_wait) {
    staging_.resize(FrameWriter::kNarrowPayload);
    return staging_.data();
  }
  const bool is_next = waiting_.empty() || turn_ == &sender || &waiting_.front() == &sender;
  // It stays in line even if this frame fits: a longer one of the same QP may still be waiting.
  if (is_next && !has_backlog() && writer_.HasRoomForData(header.payload_size, is_polling_)) {
    return writer_.PayloadRoom(header.payload_size);
  }
  if (turn_ == &sender) turn_ = nullptr;
  sender.Unlink();
  waiting_.PushBack(sender);
  keeps_unreliable_waiting_ |= header.service != IBV_QPT_RC;
  return nullptr;
}

bool Outbox::MaySkipTheWait(const Header& header) const {
  return header.service != IBV_QPT_RC &&
         stall_ >= (backlog_bytes_ < kMaxUnreliableBacklog ? kBacklogAfter : kDropAfter);
}

[[gnu::noinline]] bool Outbox::CommitStaged(const Header& header) {
  if (backlog_bytes_ >= kMaxUnreliableBacklog) return false;
  HoldBack(header, std::span(staging_).first(header.payload_size));
  return true;
}

void Outbox::SendNow(const Header& header, std::span<const std::byte> payload) {
  if (header.opcode == Opcode::kProbe && !IsProbeNeeded(header)) return;
  if (has_backlog() || !TrySend(header, payload)) HoldBack(header, payload);
}

// A probe always rings. The reader then compares positions, and notices if a damaged stamp has
// hidden frames from it. Repeats must not fill the queue to a process that is stopped.
[[gnu::noinline]] bool Outbox::IsProbeNeeded(const Header& probe) {
  writer_.Insist();
  if (!probe.has(Header::kFirst) && (has_backlog() || writer_.LookAtReader() <= last_probe_))
    return false;
  last_probe_ = writer_.written();
  return true;
}

bool Outbox::TrySend(const Header& header, std::span<const std::byte> payload) {
  if (!writer_.HasRoomForControl(header.payload_size, is_polling_)) return false;
  std::ranges::copy(payload, writer_.PayloadRoom(header.payload_size));
  writer_.Commit(header);
  // An ACK is often followed by a reply.
  writer_.Prefetch(/*lines_ahead=*/0);
  return true;
}

[[gnu::noinline]] void Outbox::HoldBack(const Header& header, std::span<const std::byte> payload) {
  if (backlog_bytes_ >= kMaxBacklog) return;
  backlog_.push_back({header, {payload.begin(), payload.end()}});
  backlog_bytes_ += sizeof(WaitingFrame) + payload.size();
}

void Outbox::Resume(absl::FunctionRef<void()> transmit) {
  for (; has_backlog(); backlog_.pop_front()) {
    const WaitingFrame& frame = backlog_.front();
    if (!TrySend(frame.header, frame.payload)) return;
    backlog_bytes_ -= sizeof(WaitingFrame) + frame.payload.size();
    stall_ = {};
  }
  const uint32_t longest = writer_.is_wide() ? kMaxPayload : FrameWriter::kNarrowPayload;
  while (!waiting_.empty()) {
    if (!writer_.HasRoomForData(longest, is_polling_)) return;
    stall_ = {};
    Link::Sender& sender = waiting_.PopFront();
    turn_ = &sender;
    sender.OnRoom();
    transmit();
    // It has gone to the back, so that all get their share of the room.
    if (std::exchange(turn_, nullptr) == nullptr || has_backlog()) return;
  }
  stall_ = {};
  keeps_unreliable_waiting_ = false;
}

bool Outbox::Review(Time elapsed) {
  const uint64_t read = writer_.LookAtReader();
  const Time before = stall_;
  stall_ = std::exchange(stalled_at_, read) == read ? stall_ + elapsed : Time();
  const auto has_reached = [&](Time limit) { return before < limit && stall_ >= limit; };
  if (has_reached(kBacklogAfter) || has_reached(kDropAfter)) {
    keeps_unreliable_waiting_ = false;
    WakeSenders();
  }
  return has_reached(kDropAfter) && backlog_bytes_ >= kMaxUnreliableBacklog;
}

void Outbox::WakeSenders() {
  while (!waiting_.empty()) waiting_.PopFront().OnRoom();
}

}  // namespace fauxband::emu
