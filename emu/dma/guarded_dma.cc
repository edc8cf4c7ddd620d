#include "emu/dma/guarded_dma.h"

#include <atomic>
#include <cstring>

#include "emu/dma/memory_guard.h"

namespace fauxband::emu {
namespace {

// ThreadSanitizer holds a lock during an atomic access, which jumping out of a fault would never
// release. So under it, an access that it does not see takes the fault first.
[[gnu::no_sanitize_thread]] void FaultBeforeAtomic([[maybe_unused]] std::byte* address) {
#ifdef __SANITIZE_THREAD__
  __atomic_fetch_add(reinterpret_cast<volatile uint8_t*>(address), 0, __ATOMIC_RELAXED);
#endif
}

template <typename Tail>
void CopyTailLast(std::span<const std::byte> from, std::byte* to) {
  const size_t body = from.size() - sizeof(Tail);
  Tail tail;
  std::memcpy(&tail, &from[body], sizeof tail);
  if (body != 0) std::memcpy(to, from.data(), body);
  FaultBeforeAtomic(to + body);
  std::atomic_ref(*reinterpret_cast<Tail*>(to + body)).store(tail, std::memory_order_release);
}

// memcpy may store in any order.
[[gnu::noinline]] bool WriteInOrder(std::span<const std::byte> from, std::byte* to) {
  return Guarded([&] {
    for (size_t done = 0; done < from.size();) {
      const bool has_word = from.size() - done >= sizeof(uint64_t) &&
                            reinterpret_cast<uintptr_t>(to + done) % sizeof(uint64_t) == 0;
      const std::span<const std::byte> part = from.subspan(done, has_word ? sizeof(uint64_t) : 1);
      has_word ? CopyTailLast<uint64_t>(part, to + done) : CopyTailLast<uint8_t>(part, to + done);
      done += part.size();
    }
  });
}

std::atomic_ref<uint64_t> Word(std::byte* address) {
  FaultBeforeAtomic(address);
  return std::atomic_ref(*reinterpret_cast<uint64_t*>(address));
}

}  // namespace

bool GuardedDma::Read(const DmaTag& /*tag*/, const std::byte* from, std::span<std::byte> to) {
  if (to.size() >= BulkCopier::kLeast) return ReadBulk(from, to);
  return to.empty() || Guarded([&] { std::memcpy(to.data(), from, to.size()); });
}

bool GuardedDma::ReadBulk(const std::byte* from, std::span<std::byte> to) {
  return Guarded([&] { bulk_.Copy(from, to); });
}

bool GuardedDma::Write(const DmaTag& /*tag*/, std::span<const std::byte> from, std::byte* to) {
  if (has_promised_order_) return WriteInOrder(from, to);
  return from.empty() || Guarded([&] {
           const auto end = reinterpret_cast<uintptr_t>(to + from.size());
           if (from.size() >= sizeof(uint64_t) && end % sizeof(uint64_t) == 0) {
             CopyTailLast<uint64_t>(from, to);
           } else {
             CopyTailLast<uint8_t>(from, to);
           }
         });
}

bool GuardedDma::FetchAdd(const DmaTag& /*tag*/, std::byte* word, uint64_t addend,
                          uint64_t& old_value) {
  return Guarded([&] { old_value = Word(word).fetch_add(addend); });
}

bool GuardedDma::CompareSwap(const DmaTag& /*tag*/, std::byte* word, uint64_t compare,
                             uint64_t swap, uint64_t& old_value) {
  old_value = compare;
  return Guarded([&] { Word(word).compare_exchange_strong(old_value, swap); });
}

}  // namespace fauxband::emu
