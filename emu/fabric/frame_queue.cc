#include "emu/fabric/frame_queue.h"

#include <algorithm>
#include <utility>

namespace fauxband::emu {
namespace {

constexpr size_t kCapacity = FrameQueueMemory::kCapacity;
constexpr size_t kDataCapacity = kCapacity / 4 * 3;
// Only a peer that sends without ever reading can push the backlog this far.
constexpr size_t kMaxBacklog = 1 << 18;

size_t Footprint(const Header& header) {
  constexpr size_t kLine = FrameQueueMemory::kLine;
  return (sizeof header + header.payload_size + kLine - 1) / kLine * kLine;
}

bool IsOneSided(Opcode opcode) {
  return (IsRequest(opcode) && opcode != Opcode::kSend) || opcode == Opcode::kManagement;
}

// Each end stores and then loads what the other stores, so one of them must see the other's.
void FenceStoreFromLoad() { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace

std::byte* FrameWriter::Reserve(const Header& header) {
  return has_backlog() ? nullptr : ReserveWithin(kDataCapacity, header);
}

std::byte* FrameWriter::ReserveWithin(size_t limit, const Header& header) {
  const auto fits = [&] { return written_ - read_ <= limit - Footprint(header); };
  if (!fits()) read_ = memory_.read.load(std::memory_order_acquire);
  if (!fits()) {
    memory_.writer_needs_room.store(1, std::memory_order_relaxed);
    FenceStoreFromLoad();
    read_ = memory_.read.load(std::memory_order_acquire);
    if (!fits()) return nullptr;
  }
  return &memory_.frames[written_ % kCapacity + sizeof header];
}

void FrameWriter::Commit(const Header& header) {
  std::ranges::copy(BytesOf(header), &memory_.frames[written_ % kCapacity]);
  written_ += Footprint(header);
  memory_.written.store(written_, std::memory_order_release);
  wrote_ = true;
  wrote_one_sided_ |= IsOneSided(header.opcode);
}

bool FrameWriter::TrySend(const Header& header, std::span<const std::byte> payload) {
  std::byte* room = ReserveWithin(kCapacity, header);
  if (room == nullptr) return false;
  std::ranges::copy(payload, room);
  Commit(header);
  return true;
}

void FrameWriter::SendNow(const Header& header, std::span<const std::byte> payload) {
  if (!has_backlog() && TrySend(header, payload)) return;
  if (backlog_.size() < kMaxBacklog) backlog_.push_back({header, {payload.begin(), payload.end()}});
}

void FrameWriter::SendBacklog() {
  while (has_backlog() && TrySend(backlog_.front().header, backlog_.front().payload)) {
    backlog_.pop_front();
  }
}

bool FrameWriter::TakeDoorbell() {
  if (!std::exchange(wrote_, false)) return false;
  const Attention needed =
      std::exchange(wrote_one_sided_, false) ? Attention::kOneSided : Attention::kAll;
  FenceStoreFromLoad();
  return memory_.attention.load(std::memory_order_relaxed) >= needed &&
         memory_.attention.exchange(Attention::kNone) != Attention::kNone;
}

bool FrameReader::Peek(uint64_t end, Frame& frame) const {
  const std::span bytes = std::span(memory_.frames).subspan(read_ % kCapacity);
  frame.header = Load<Header>(bytes);
  // Keeps the compiler from reading the header again after it has been checked.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (end - read_ > kCapacity || !IsWellFormed(frame.header) ||
      Footprint(frame.header) > end - read_) {
    return false;
  }
  frame.payload = bytes.subspan(sizeof frame.header, frame.header.payload_size);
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
  FenceStoreFromLoad();
}

bool FrameReader::TakeDoorbell() {
  FenceStoreFromLoad();
  return memory_.writer_needs_room.load(std::memory_order_relaxed) != 0 &&
         memory_.writer_needs_room.exchange(0) != 0;
}

}  // namespace fauxband::emu
