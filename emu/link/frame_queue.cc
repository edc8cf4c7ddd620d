#include "emu/link/frame_queue.h"

#include <algorithm>
#include <cassert>
#include <random>
#include <utility>

namespace fauxband::emu {
namespace {

constexpr size_t kLine = FrameQueueMemory::kLine;
constexpr size_t kCapacity = FrameQueueMemory::kCapacity;
constexpr size_t kDataCapacity = kCapacity / 4 * 3;
constexpr size_t kSmallPayload = sizeof FrameQueueMemory::Head::small_payload;
// Only a peer that sends without ever reading can push the backlog this far.
constexpr size_t kMaxBacklog = 1 << 18;

size_t Footprint(const Header& header) {
  if (header.payload_size <= kSmallPayload) return kLine;
  return kLine + (header.payload_size + kLine - 1) / kLine * kLine;
}

std::byte* LinesAfter(FrameQueueMemory::Head& head) {
  return reinterpret_cast<std::byte*>(&head + 1);
}

// Odd, so that no position gives the stamp 0.
uint64_t RandomOddWord() {
  std::random_device random;
  return uint64_t{random()} << 32 | random() | 1;
}

}  // namespace

FrameWriter::FrameWriter(FrameQueueMemory& memory)
    : memory_(memory), first_stamp_(RandomOddWord()) {
  memory_.first_stamp = first_stamp_;
}

[[gnu::noinline]] void FrameWriter::LookAtReader() {
  const uint64_t read = memory_.read.load(std::memory_order_acquire);
  broken_ |= read < read_ || read > written_;
  if (!broken_) read_ = read;
}

// Whether the queue holds at most `bytes`. If not, the reader rings when it has made room.
bool FrameWriter::HasDrainedTo(size_t bytes) {
  LookAtReader();
  if (written_ - read_ > bytes && !retried_) {
    memory_.writer_needs_room.store(1, std::memory_order_relaxed);
    FenceStoreFromLoad();
    LookAtReader();
  }
  return written_ - read_ <= bytes;
}

std::byte* FrameWriter::Reserve(const Header& header) {
  return has_backlog() ? nullptr : ReserveWithin(kDataCapacity, header);
}

std::byte* FrameWriter::ReserveWithin(size_t limit, const Header& header) {
  const size_t footprint = Footprint(header);
  if (written_ - read_ > limit - footprint && !HasDrainedTo(limit - footprint)) return nullptr;
  return footprint == kLine ? small_payload_.data() : LinesAfter(memory_.At(written_));
}

void FrameWriter::Commit(const Header& header) {
  FrameQueueMemory::Head& head = memory_.At(written_);
  head.header = header;
  head.small_payload = small_payload_;
  head.stamp.store(first_stamp_ + written_, std::memory_order_release);
  written_ += Footprint(header);
  assert(written_ - read_ <= kCapacity);
  memory_.written.store(written_, std::memory_order_release);
  const bool is_one_sided = IsOneSided(header) || header.opcode == Opcode::kManagement;
  written_kinds_ |= static_cast<uint32_t>(is_one_sided ? Attention::kOneSided : Attention::kOthers);
}

void FrameWriter::Prefetch(size_t lines_ahead) const {
  const FrameQueueMemory::Head& line = memory_.At(written_ + lines_ahead * kLine);
#ifdef __x86_64__
  // Without a -march, the built-in would fetch it only for reading.
  asm("prefetchw %0" : : "m"(line));
#else
  __builtin_prefetch(&line, /*rw=*/1);
#endif
}

bool FrameWriter::TrySend(const Header& header, std::span<const std::byte> payload) {
  std::byte* room = ReserveWithin(kCapacity, header);
  if (room == nullptr) return false;
  std::ranges::copy(payload, room);
  Commit(header);
  return true;
}

void FrameWriter::SendNow(const Header& header, std::span<const std::byte> payload) {
  // A probe always rings. The reader then compares positions, and notices if a damaged stamp has
  // hidden frames from it.
  if (header.opcode == Opcode::kProbe) must_ring_ = true;
  if (!has_backlog() && TrySend(header, payload)) return;
  HoldBack(header, payload);
}

[[gnu::noinline]] void FrameWriter::HoldBack(const Header& header,
                                             std::span<const std::byte> payload) {
  if (backlog_.size() < kMaxBacklog) backlog_.push_back({header, {payload.begin(), payload.end()}});
}

[[gnu::noinline]] void FrameWriter::SendBacklog() {
  while (has_backlog() && TrySend(backlog_.front().header, backlog_.front().payload)) {
    backlog_.pop_front();
  }
}

bool FrameWriter::TakeDoorbell() {
  const uint32_t kinds = std::exchange(written_kinds_, 0);
  if (std::exchange(must_ring_, false)) return true;
  if (kinds == 0) return false;
  FenceStoreFromLoad();
  const Attention wanted = memory_.attention.load(std::memory_order_relaxed);
  return (static_cast<uint32_t>(wanted) & kinds) != 0 &&
         memory_.attention.exchange(Attention::kNone) != Attention::kNone;
}

FrameReader::FrameReader(FrameQueueMemory& memory)
    : memory_(memory), first_stamp_(memory.first_stamp) {}

bool FrameReader::Peek(Frame& frame) const {
  FrameQueueMemory::Head& head = memory_.At(read_);
  frame.header = head.header;
  // Keeps the compiler from reading the header again after it has been checked.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const Header& header = frame.header;
  if (!IsWellFormed(header)) return false;
  const bool is_small = header.payload_size <= kSmallPayload;
  frame.payload = {is_small ? head.small_payload.data() : LinesAfter(head), header.payload_size};
  return true;
}

void FrameReader::Pop(const Header& header) {
  read_ += Footprint(header);
  memory_.read.store(read_, std::memory_order_release);
}

void FrameReader::set_attention(Attention attention) {
  if (memory_.attention.load(std::memory_order_relaxed) != attention) {
    memory_.attention.store(attention, std::memory_order_relaxed);
  }
}

bool FrameReader::TakeDoorbell() {
  FenceStoreFromLoad();
  return memory_.writer_needs_room.load(std::memory_order_relaxed) != 0 &&
         memory_.writer_needs_room.exchange(0) != 0;
}

}  // namespace fauxband::emu
