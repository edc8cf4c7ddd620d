#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/intrusive_list.h"
#include "base/time.h"
#include "emu/link/frame_queue.h"
#include "emu/wire/link.h"

namespace fauxband::emu {

// All that is on its way to one process: the queue, and what finds no room there. Senders of data
// wait for their turn. Frames that must not wait go to a backlog, which holds back all that follow.
// Not thread-safe.
class Outbox {
 public:
  // `is_polling` is true while a thread of ours calls Resume without a doorbell.
  explicit Outbox(const bool& is_polling) : is_polling_(is_polling) {}
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  // The senders that wait are told to try again.
  ~Outbox() { WakeSenders(); }

  // It has no queue, and so no room, until it is given one.
  FrameWriter& writer() { return writer_; }

  // As in Link.
  std::byte* Reserve(Header& header, Link::Sender& sender) {
    const bool is_plain =
        !is_held_up() && (header.payload_size <= FrameWriter::kNarrowPayload || writer_.is_wide());
    return is_plain && writer_.HasRoomForData(header.payload_size, is_polling_)
               ? writer_.PayloadRoom(header.payload_size)
               : ReserveOrWait(header, sender);
  }
  // False if the frame is dropped, since the reader has stopped.
  bool Commit(const Header& header, const std::byte* payload) {
    if (payload == staging_.data()) return CommitStaged(header);
    writer_.Commit(header);
    return true;
  }
  void SendNow(const Header& header, std::span<const std::byte> payload);

  bool is_held_up() const { return has_backlog() || !waiting_.empty(); }
  bool has_backlog() const { return backlog_bytes_ != 0; }
  // Uses the room that has come free: for the backlog, and then for each sender in turn, which
  // `transmit` has send.
  void Resume(absl::FunctionRef<void()> transmit);

  // On hardware a UD or UC send never depends on the receiving program. Here it waits for a reader
  // that is only slow, but not for one that has stopped. While this is true, call Review often.
  bool keeps_unreliable_waiting() const { return keeps_unreliable_waiting_; }
  // Returns true when it starts to drop frames.
  bool Review(Time elapsed);

 private:
  struct WaitingFrame {
    Header header;
    std::vector<std::byte> payload;
  };

  std::byte* ReserveOrWait(Header& header, Link::Sender& sender);
  bool MaySkipTheWait(const Header& header) const;
  bool CommitStaged(const Header& header);
  bool IsProbeNeeded(const Header& probe);
  bool TrySend(const Header& header, std::span<const std::byte> payload);
  void HoldBack(const Header& header, std::span<const std::byte> payload);
  void WakeSenders();

  FrameWriter writer_;
  const bool& is_polling_;
  size_t backlog_bytes_ = 0;
  IntrusiveList<Link::Sender> waiting_;
  // The sender whose turn it is, until it finds no room.
  const Link::Sender* turn_ = nullptr;
  // Where a frame for the backlog is built. Empty until there is one.
  std::vector<std::byte> staging_;
  std::deque<WaitingFrame> backlog_;
  // Where the last probe was written.
  uint64_t last_probe_ = 0;

  bool keeps_unreliable_waiting_ = false;
  // How long the reader has been seen to stand at `stalled_at_`.
  Time stall_ = {};
  uint64_t stalled_at_ = 0;
};

}  // namespace fauxband::emu
