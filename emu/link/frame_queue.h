// A queue of frames with one writer and one reader, which may be in different processes.
//
// Neither end ever waits for the other, or trusts what the other has stored.

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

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

// Its pages cost nothing until they are used. The writer chooses how many to use: it may end a lap
// early, and the reader then follows it to the start of the next.
struct alignas(4096) FrameQueueMemory {
  static constexpr size_t kLine = 64;
  // Processors fetch lines in pairs.
  static constexpr size_t kApart = 2 * kLine;
  static constexpr size_t kLap = 256 * 1024;
  // In place of a payload's size.
  static constexpr uint32_t kEndOfLap = UINT32_MAX;

  // A frame's first line. The reader polls the stamp, so a small frame costs it one cache miss.
  struct alignas(kLine) Head {
    std::atomic<uint64_t> stamp;
    Header header;
    // A longer payload fills the lines that follow.
    std::array<std::byte, 8> small_payload;
  };
  static_assert(sizeof(Head) == kLine);

  static constexpr size_t FootprintOf(uint32_t payload_size) {
    if (payload_size <= sizeof Head::small_payload) return kLine;
    return kLine + (payload_size + kLine - 1) / kLine * kLine;
  }

  // Positions are bytes since the start, in whole lines, and count each lap as kLap.
  Head& At(uint64_t position) { return lines[position % kLap / kLine]; }
  std::byte* PayloadAt(uint64_t position, uint32_t size) {
    Head& head = At(position);
    return size <= head.small_payload.size() ? head.small_payload.data()
                                             : reinterpret_cast<std::byte*>(&head + 1);
  }

  // A frame's stamp is its position plus this random number, so that no old payload can pass for
  // one.
  alignas(kApart) uint64_t first_stamp;
  std::atomic<uint64_t> written;
  alignas(kApart) std::atomic<uint64_t> read;
  // Each is set by the end that wants to be woken, and cleared by the one that wakes it.
  alignas(kApart) std::atomic<Attention> attention;
  alignas(kApart) std::atomic<uint32_t> writer_needs_room;
  alignas(kApart) std::array<Head, kLap / kLine> lines;
};

// Readies memory that is all zeros, before either end uses it.
void InitializeQueue(FrameQueueMemory& memory);

class FrameWriter {
 public:
  // The longest payload that a narrow queue takes: a datagram's.
  static constexpr uint32_t kNarrowPayload = 4096 + sizeof(ibv_grh);

  // One that never has room.
  FrameWriter() = default;
  // It starts narrow.
  explicit FrameWriter(FrameQueueMemory& memory);

  bool has_queue() const { return memory_ != nullptr; }

  // A narrow queue uses three pages, and a wide one all 65.
  bool is_wide() const { return window_ == FrameQueueMemory::kLap; }
  void SetWide(bool wide);
  // Gives back the pages that a queue used while it was wide. False while the reader needs them.
  bool Trim();
  // Since its width was last set.
  uint64_t laps() const { return laps_; }

  // Whether a frame fits. Data leaves some room for acknowledgements. If not, the reader rings when
  // it has made room, unless a thread of ours `is_polling` and will look again by itself.
  bool HasRoomForData(uint32_t payload_size, bool is_polling) {
    return HasRoom(FrameQueueMemory::FootprintOf(payload_size) + window_ / 8, is_polling);
  }
  bool HasRoomForControl(uint32_t payload_size, bool is_polling) {
    return HasRoom(FrameQueueMemory::FootprintOf(payload_size), is_polling);
  }
  // For a frame that fits: build its payload here, and then Commit.
  std::byte* PayloadRoom(uint32_t payload_size) {
    return payload_size <= small_payload_.size() ? small_payload_.data()
                                                 : memory_->PayloadAt(written_, payload_size);
  }
  void Commit(const Header& header);

  // Prefetches, for writing, a cache line of the queue that the reader's core may hold.
  void Prefetch(size_t lines_ahead) const;

  uint64_t written() const { return written_; }
  // The reader's position now.
  uint64_t LookAtReader();

  // The next TakeDoorbell is true, whatever the reader wants.
  void Insist() { must_ring_ = true; }
  // Whether the reader must be woken for what was written since the last call.
  bool TakeDoorbell();
  // Whether the reader's position has been found to be nonsense.
  bool is_broken() const { return is_broken_; }

 private:
  static constexpr size_t kNarrowWindow = 3 * 4096 - offsetof(FrameQueueMemory, lines);

  bool HasRoom(size_t bytes, bool is_polling) {
    return written_ + bytes <= limit_ || AskForRoom(bytes, is_polling);
  }
  bool AskForRoom(size_t bytes, bool is_polling);
  bool FindRoom(size_t bytes);
  uint64_t lap_start() const { return written_ - written_ % FrameQueueMemory::kLap; }
  void EndLap();

  FrameQueueMemory* memory_ = nullptr;
  uint64_t first_stamp_ = 0;
  uint64_t written_ = 0;
  // There is known to be room up to here, and beyond that a line to end the lap in.
  uint64_t limit_ = 0;
  // The reader's position when it was last looked at.
  uint64_t read_ = 0;
  // How much of each lap is used.
  size_t window_ = kNarrowWindow;
  uint64_t laps_ = 0;
  // Gathered here, so that the line which the reader polls is written in one go.
  decltype(FrameQueueMemory::Head::small_payload) small_payload_ = {};
  // The Attention bits of the frames written since the last doorbell.
  uint32_t written_kinds_ = 0;
  bool must_ring_ = false;
  bool is_broken_ = false;
};

class FrameReader {
 public:
  enum class Outcome : uint8_t { kEmpty, kDrained, kGarbage };

  explicit FrameReader(FrameQueueMemory& memory)
      : memory_(&memory), first_stamp_(memory.first_stamp) {}

  bool empty() const {
    return memory_->At(read_).stamp.load(std::memory_order_acquire) != first_stamp_ + read_;
  }
  bool has_been_written_to() const { return read_ != 0 || !empty(); }

  // These call `receive` with each frame, which returns false if that is garbage. The payload stays
  // in the queue's memory, where the writer could still change it.
  //
  // The frames that were there when the call began.
  template <typename Receive>
  Outcome Drain(Receive receive) {
    const uint64_t end = memory_->written.load(std::memory_order_acquire);
    const Outcome outcome = TakeBefore(std::min(end, read_ + FrameQueueMemory::kLap), receive);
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
  bool TakeDoorbell() { return read_ >= next_look_ && LookAtWriter(); }

 private:
  static constexpr size_t kBatchBytes = 32 * FrameQueueMemory::kLine;

  template <typename Receive>
  Outcome TakeBefore(uint64_t end, Receive receive) {
    if (read_ >= end || empty()) return Outcome::kEmpty;
    Frame frame;
    do {
      if (Peek(frame)) {
        if (!receive(frame)) return Outcome::kGarbage;
        read_ += FrameQueueMemory::FootprintOf(frame.payload.size());
      } else if (frame.header.payload_size == FrameQueueMemory::kEndOfLap) {
        read_ += FrameQueueMemory::kLap - read_ % FrameQueueMemory::kLap;
      } else {
        return Outcome::kGarbage;
      }
      memory_->read.store(read_, std::memory_order_release);
    } while (read_ < end && !empty());
    return Outcome::kDrained;
  }

  bool Peek(Frame& frame) const;
  bool LookAtWriter();

  FrameQueueMemory* memory_;
  uint64_t first_stamp_;
  uint64_t read_ = 0;
  uint64_t next_look_ = 0;
};

// Each end stores and then loads what the other stores, so one of them must see the other's.
inline void FenceStoreFromLoad() { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace fauxband::emu
