// Memory keys, and the checks that every access by key goes through.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/status.h"
#include "emu/hca/number_map.h"
#include "emu/wire/dma.h"

namespace fauxband::emu {

class MemoryRegion;
class MemoryWindow;
class Node;
class ProtectionDomain;

// What a key allows. Exactly one of `region` and `window` is set.
struct KeyEntry {
  MemoryRegion* region = nullptr;
  MemoryWindow* window = nullptr;
  const ProtectionDomain* pd = nullptr;
  uint32_t lkey = 0;
  uint32_t rkey = 0;
  // False for a window that is not bound.
  bool valid = false;
  // The I/O address of the byte at `memory`.
  uint64_t address = 0;
  uint64_t length = 0;
  std::byte* memory = nullptr;
  unsigned access = 0;
  // For a window of type 2: the one QP through which it can be reached.
  uint32_t only_qp = 0;
};

// Who is asking.
struct Accessor {
  const ProtectionDomain* pd;
  uint32_t qp_number;
};

constexpr uint32_t IndexOfKey(uint32_t key) { return key >> 8; }

// A key is a 24-bit index and an 8-bit variant. Indices are handed out in rotation, so a freed key
// stays dead until 16 million others have been made.
class KeyTable {
 public:
  KeyTable(const Node& node, uint32_t first_index) : node_(node), last_index_(first_index) {}

  // Returns the key with variant 0.
  uint32_t Add(KeyEntry& entry);
  void Remove(uint32_t key) { entries_.Remove(IndexOfKey(key)); }
  // Ignores the variant.
  KeyEntry* Find(uint32_t key) const { return entries_.Find(IndexOfKey(key)); }
  // In no order.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  // The memory behind a range, if `rkey` gives `accessor` the right `access` over all of it.
  absl::StatusOr<std::byte*> ResolveRemote(const Accessor& accessor, uint32_t rkey,
                                           uint64_t address, uint64_t length,
                                           unsigned access) const;
  absl::StatusOr<std::byte*> ResolveLocal(const Accessor& accessor, uint32_t lkey, uint64_t address,
                                          uint64_t length, unsigned access) const;

  // Copy between a buffer and a scatter list, starting `offset` bytes into the list. The list must
  // be long enough. Its keys are checked on every call, so a region that is gone is never touched.
  absl::Status Gather(const Accessor& accessor, const DmaTag& tag, std::span<const ibv_sge> list,
                      uint64_t offset, std::span<std::byte> to) const;
  absl::Status Scatter(const Accessor& accessor, const DmaTag& tag, std::span<const ibv_sge> list,
                       uint64_t offset, std::span<const std::byte> from) const;

 private:
  const Node& node_;
  NumberMap<KeyEntry> entries_;
  uint32_t last_index_;
};

uint64_t TotalLength(std::span<const ibv_sge> list);

// The error for an access that Dma reported as failed.
absl::Status UnmappedError(uint32_t key);

}  // namespace fauxband::emu
