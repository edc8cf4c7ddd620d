// A queue of frames with one writer and one reader, which may be in different processes.
//
// Neither end ever waits for the other, or trusts what the other has stored.

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "emu/wire/frame.h"

namespace fauxband::emu {

// The kinds of frame that the reader wants a doorbell for, as a set of bits.
enum class Attention : uint32_t {
  kNone = 0,
  // RDMA writes, reads, atomics and CM messages. A reader asks for these while one of its threads
  // polls a CQ, since that thread may stop at any time to spin on memory or wait for a connection.
  kOneSided = 1,
  kOthers = 2,
  kAll = kOneSided | kOthers,
};

struct FrameQueueMemory {
  static constexpr size_t kLine = 64;
  // Processors fetch lines in pairs.
  static constexpr size_t kApart = 2 * kLine;
  static constexpr size_t kCapacity = 256 * 1024;

  // A frame's first line. The reader polls the stamp, so a small frame costs it one cache miss.
  struct alignas(kLine) Head {
    std::atomic<uint64_t> stamp;
    Header header;
    // A longer payload fills the lines that follow.
    std::array<std::byte, 8> small_payload;
  };
  static_assert(sizeof(Head) == kLine);

  // A frame's stamp is its position plus this random number, so that no old payload can pass for
  // one. Positions are bytes since the start, in whole lines.
  alignas(kApart) uint64_t first_stamp;
  std::atomic<uint64_t> written;
  alignas(kApart) std::atomic<uint64_t> read;
  // Each is set by the end that wants to be woken, and cleared by the one that wakes it.
  alignas(kApart) std::atomic<Attention> attention;
  alignas(kApart) std::atomic<uint32_t> writer_needs_room;
  // A frame that starts near the end runs on past it, so that none is cut in two.
  alignas(kApart) std::array<Head, (kCapacity + kMaxPayload) / kLine> lines;

  Head& At(uint64_t position) { return lines[position % kCapacity / kLine]; }
};

class FrameWriter {
 public:
  // `memory` must be all zeros, and have no reader yet.
  explicit FrameWriter(FrameQueueMemory& memory);

  // As in Link. Data may fill only part of the queue, which leaves room for acknowledgements.
  std::byte* Reserve(const Header& header);
  void Commit(const Header& header);
  // A frame that does not fit waits in this process, and holds back all that come after it.
  void SendNow(const Header& header, std::span<const std::byte> payload);

  // Prefetches, for writing, a cache line of the queue that the reader's core may hold.
  void Prefetch(size_t lines_ahead) const;

  bool has_backlog() const { return !backlog_.empty(); }
  void SendBacklog();

  // Set while a thread of ours polls, and so retries a full queue without a doorbell.
  void set_retried(bool retried) { retried_ = retried; }
  // Whether the reader must be woken for what was written since the last call.
  bool TakeDoorbell();
  // Whether the reader's position has been found to be nonsense since the last call.
  bool TakeBreakage() { return broken_ && std::exchange(broken_, false); }

 private:
  struct WaitingFrame {
    Header header;
    std::vector<std::byte> payload;
  };

  bool HasDrainedTo(size_t bytes);
  void LookAtReader();
  std::byte* ReserveWithin(size_t limit, const Header& header);
  void HoldBack(const Header& header, std::span<const std::byte> payload);
  bool TrySend(const Header& header, std::span<const std::byte> payload);

  FrameQueueMemory& memory_;
  const uint64_t first_stamp_;
  uint64_t written_ = 0;
  // The reader's position when it was last looked at.
  uint64_t read_ = 0;
  // Gathered here, so that the line which the reader polls is written in one go.
  decltype(FrameQueueMemory::Head::small_payload) small_payload_ = {};
  // The Attention bits of the frames written since the last doorbell.
  uint32_t written_kinds_ = 0;
  bool must_ring_ = false;
  bool retried_ = false;
  bool broken_ = false;
  std::deque<WaitingFrame> backlog_;
};

class FrameReader {
 public:
  enum class Outcome : uint8_t { kEmpty, kDrained, kGarbage };

  explicit FrameReader(FrameQueueMemory& memory);

  bool empty() const {
    return memory_.At(read_).stamp.load(std::memory_order_acquire) != first_stamp_ + read_;
  }

  // These call `receive` with each frame, which returns false if that is garbage. The payload stays
  // in the queue's memory, where the writer could still change it.
  //
  // The frames that were there when the call began.
  template <typename Receive>
  Outcome Drain(Receive receive) {
    const uint64_t end = memory_.written.load(std::memory_order_acquire);
    const Outcome outcome = TakeBefore(std::min(end, read_ + FrameQueueMemory::kCapacity), receive);
    return read_ < end ? Outcome::kGarbage : outcome;
  }
  // A few frames. Unlike Drain it does not read `written`, whose cache line the writer would then
  // have to take back for its next frame.
  template <typename Receive>
  Outcome PollBatch(Receive receive) {
    return TakeBefore(read_ + kBatchBytes, receive);
  }

  // Follow with FenceStoreFromLoad and a Drain: what was written before may have woken nobody.
  void set_attention(Attention attention);
  // Whether the writer must be woken because there is room again.
  bool TakeDoorbell();

 private:
  static constexpr size_t kBatchBytes = 32 * FrameQueueMemory::kLine;

  template <typename Receive>
  Outcome TakeBefore(uint64_t end, Receive receive) {
    if (read_ >= end || empty()) return Outcome::kEmpty;
    Frame frame;
    do {
      if (!Peek(frame) || !receive(frame)) return Outcome::kGarbage;
      Pop(frame.header);
    } while (read_ < end && !empty());
    return Outcome::kDrained;
  }

  bool Peek(Frame& frame) const;
  void Pop(const Header& header);

  FrameQueueMemory& memory_;
  const uint64_t first_stamp_;
  uint64_t read_ = 0;
};

// Each end stores and then loads what the other stores, so one of them must see the other's.
inline void FenceStoreFromLoad() { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace fauxband::emu
