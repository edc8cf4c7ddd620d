#include "emu/link/frame_queue.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <random>
#include <utility>

namespace fauxband::emu {
namespace {

constexpr size_t kLine = FrameQueueMemory::kLine;
constexpr size_t kLap = FrameQueueMemory::kLap;
// A writer that lacks room is further ahead than this. So the reader need not look for its request
// more often, which would cost each small message a fence.
constexpr size_t kBytesPerLook = 1024;

}  // namespace

void InitializeQueue(FrameQueueMemory& memory) {
  std::random_device random;
  // Odd, so that no position gives the stamp 0.
  memory.first_stamp = uint64_t{random()} << 32 | random() | 1;
  memory.attention = Attention::kAll;
}

FrameWriter::FrameWriter(FrameQueueMemory& memory)
    : memory_(&memory), first_stamp_(memory.first_stamp) {
  // So an empty queue has room for any frame, before or after the writer's position.
  static_assert(2 * (FrameQueueMemory::FootprintOf(kNarrowPayload) + kNarrowWindow / 8 + kLine) <=
                kNarrowWindow);
  static_assert(2 * (FrameQueueMemory::FootprintOf(kMaxPayload) + kLap / 8 + kLine) <= kLap);
}

void FrameWriter::SetWide(bool wide) {
  window_ = wide ? kLap : kNarrowWindow;
  limit_ = laps_ = 0;
}

bool FrameWriter::Trim() {
  if (is_wide() || !has_queue()) return true;
  if (LookAtReader() < lap_start()) return false;
  if (written_ - lap_start() >= window_) {
    EndLap();
    Insist();
    return false;
  }
  const size_t page = getpagesize();
  const auto from = reinterpret_cast<uintptr_t>(&memory_->At(window_)) + page - 1;
  const auto to = reinterpret_cast<uintptr_t>(memory_ + 1);
  madvise(reinterpret_cast<void*>(from - from % page), to - to % page - (from - from % page),
          MADV_REMOVE);
  return true;
}

uint64_t FrameWriter::LookAtReader() {
  if (!has_queue()) return 0;
  const uint64_t read = memory_->read.load(std::memory_order_acquire);
  is_broken_ |= read < read_ || read > written_ || read % kLine != 0;
  if (!is_broken_) read_ = read;
  return read_;
}

[[gnu::noinline]] bool FrameWriter::AskForRoom(size_t bytes, bool is_polling) {
  if (!has_queue()) return false;
  if (FindRoom(bytes)) return true;
  if (is_polling) return false;
  memory_->writer_needs_room.store(1, std::memory_order_relaxed);
  FenceStoreFromLoad();
  return FindRoom(bytes);
}

bool FrameWriter::FindRoom(size_t bytes) {
  const bool shares_lap = LookAtReader() >= lap_start();
  if (shares_lap && written_ + bytes + kLine > lap_start() + window_) EndLap();
  limit_ = std::min(read_ + kLap, lap_start() + window_) - kLine;
  return written_ + bytes <= limit_;
}

void FrameWriter::EndLap() {
  FrameQueueMemory::Head& head = memory_->At(written_);
  head.header.payload_size = FrameQueueMemory::kEndOfLap;
  head.stamp.store(first_stamp_ + written_, std::memory_order_release);
  written_ = lap_start() + kLap;
  memory_->written.store(written_, std::memory_order_release);
  ++laps_;
}

void FrameWriter::Commit(const Header& header) {
  FrameQueueMemory& memory = *memory_;
  const uint64_t position = written_;
  written_ += FrameQueueMemory::FootprintOf(header.payload_size);
  assert(written_ <= limit_);
  const bool is_one_sided = IsOneSided(header) || header.opcode == Opcode::kManagement;
  written_kinds_ |= static_cast<uint32_t>(is_one_sided ? Attention::kOneSided : Attention::kOthers);
  FrameQueueMemory::Head& head = memory.At(position);
  head.header = header;
  head.small_payload = small_payload_;
  head.stamp.store(first_stamp_ + position, std::memory_order_release);
  memory.written.store(written_, std::memory_order_release);
}

void FrameWriter::Prefetch(size_t lines_ahead) const {
  const FrameQueueMemory::Head& line = memory_->At(written_ + lines_ahead * kLine);
#ifdef __x86_64__
  // Without a -march, the built-in would fetch it only for reading.
  asm("prefetchw %0" : : "m"(line));
#else
  __builtin_prefetch(&line, /*rw=*/1);
#endif
}

bool FrameWriter::TakeDoorbell() {
  const uint32_t kinds = std::exchange(written_kinds_, 0);
  if (std::exchange(must_ring_, false)) return has_queue();
  if (kinds == 0) return false;
  FenceStoreFromLoad();
  const Attention wanted = memory_->attention.load(std::memory_order_relaxed);
  return (static_cast<uint32_t>(wanted) & kinds) != 0 &&
         memory_->attention.exchange(Attention::kNone) != Attention::kNone;
}

bool FrameReader::Peek(Frame& frame) const {
  frame.header = memory_->At(read_).header;
  // Keeps the compiler from reading the header again after it has been checked.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const uint32_t size = frame.header.payload_size;
  if (!IsWellFormed(frame.header) || read_ % kLap + FrameQueueMemory::FootprintOf(size) > kLap)
    return false;
  frame.payload = {memory_->PayloadAt(read_, size), size};
  return true;
}

void FrameReader::set_attention(Attention attention) {
  if (memory_->attention.load(std::memory_order_relaxed) != attention) {
    memory_->attention.store(attention, std::memory_order_relaxed);
  }
}

bool FrameReader::LookAtWriter() {
  next_look_ = read_ + kBytesPerLook;
  FenceStoreFromLoad();
  return memory_->writer_needs_room.load(std::memory_order_relaxed) != 0 &&
         memory_->writer_needs_room.exchange(0) != 0;
}

}  // namespace fauxband::emu
