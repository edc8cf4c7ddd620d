// A queue of frames with one writer and one reader, which may be in different processes.
//
// Neither end ever waits for the other, or trusts what the other has stored.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "emu/wire/frame.h"

namespace fauxband::emu {

// Which frames the reader must be woken for.
enum class Attention : uint32_t {
  kNone,
  // A thread is polling. It may stop at any time to spin on its memory, or to wait for a
  // connection, so what needs no receive must not depend on it.
  kOneSided,
  kAll,
};

// Valid when all zeros.
struct FrameQueueMemory {
  static constexpr size_t kLine = 64;
  static constexpr size_t kCapacity = 256 * 1024;

  // Bytes since the start, in whole lines.
  alignas(kLine) std::atomic<uint64_t> written;
  alignas(kLine) std::atomic<uint64_t> read;
  // Each is set by the end that wants to be woken, and cleared by the one that wakes it.
  alignas(kLine) std::atomic<Attention> attention;
  std::atomic<uint32_t> writer_needs_room;
  // A frame that starts near the end runs on past it, so that none is cut in two.
  alignas(kLine) std::array<std::byte, kCapacity + kLine + kMaxPayload> frames;
};

class FrameWriter {
 public:
  explicit FrameWriter(FrameQueueMemory& memory) : memory_(memory) {}

  // As in Host. Data may fill only part of the queue, which leaves room for acknowledgements.
  std::byte* Reserve(const Header& header);
  void Commit(const Header& header);
  // A frame that does not fit waits in this process, and holds back all that come after it.
  void SendNow(const Header& header, std::span<const std::byte> payload);

  bool has_backlog() const { return !backlog_.empty(); }
  void SendBacklog();

  // Whether the reader must be woken for what was written since the last call.
  bool TakeDoorbell();

 private:
  struct WaitingFrame {
    Header header;
    std::vector<std::byte> payload;
  };

  std::byte* ReserveWithin(size_t limit, const Header& header);
  bool TrySend(const Header& header, std::span<const std::byte> payload);

  FrameQueueMemory& memory_;
  uint64_t written_ = 0;
  // The reader's position when it was last looked at.
  uint64_t read_ = 0;
  bool wrote_ = false;
  bool wrote_one_sided_ = false;
  std::deque<WaitingFrame> backlog_;
};

class FrameReader {
 public:
  enum class Outcome : uint8_t { kEmpty, kDrained, kGarbage };

  explicit FrameReader(FrameQueueMemory& memory) : memory_(memory) {}

  bool empty() const { return memory_.written.load(std::memory_order_acquire) == read_; }

  // Calls `receive` with each frame that was there when this call began. The payload stays in the
  // queue's memory, where the writer could still change it.
  template <typename Receive>
  Outcome Drain(Receive receive) {
    const uint64_t end = memory_.written.load(std::memory_order_acquire);
    if (end == read_) return Outcome::kEmpty;
    while (read_ != end) {
      Frame frame;
      if (!Peek(end, frame)) return Outcome::kGarbage;
      receive(frame);
      Pop(frame.header);
    }
    return Outcome::kDrained;
  }

  // Drain after this: what was written before it may have woken nobody.
  void set_attention(Attention attention);
  // Whether the writer must be woken because there is room again.
  bool TakeDoorbell();

 private:
  bool Peek(uint64_t end, Frame& frame) const;
  void Pop(const Header& header);

  FrameQueueMemory& memory_;
  uint64_t read_ = 0;
};

}  // namespace fauxband::emu
