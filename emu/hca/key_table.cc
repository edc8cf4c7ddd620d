#include "emu/hca/key_table.h"

#include <algorithm>

#include "base/newer_verbs.h"
#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

const char* RightName(unsigned access) {
  if ((access & IBV_ACCESS_REMOTE_ATOMIC) != 0) return "IBV_ACCESS_REMOTE_ATOMIC";
  if ((access & IBV_ACCESS_REMOTE_WRITE) != 0) return "IBV_ACCESS_REMOTE_WRITE";
  if ((access & IBV_ACCESS_REMOTE_READ) != 0) return "IBV_ACCESS_REMOTE_READ";
  if ((access & kFlushRights) != 0) return "that IBV_ACCESS_FLUSH right";
  if ((access & IBV_ACCESS_MW_BIND) != 0) return "IBV_ACCESS_MW_BIND";
  return "IBV_ACCESS_LOCAL_WRITE";
}

absl::StatusOr<std::byte*> Resolve(const KeyEntry& entry, const char* kind, uint32_t key,
                                   const Accessor& accessor, uint64_t address, uint64_t length,
                                   unsigned access) {
  if (entry.pd != accessor.pd) {
    return ErrnoError(EACCES, "%s 0x%06x belongs to another protection domain than the QP", kind,
                      key);
  }
  if (entry.only_qp != 0 && entry.only_qp != accessor.qp_number) {
    return ErrnoError(EACCES, "%s 0x%06x is a window bound through qp 0x%06x", kind, key,
                      entry.only_qp);
  }
  if (const unsigned missing = access & ~entry.access; missing != 0) {
    return ErrnoError(EACCES, "%s 0x%06x lacks %s", kind, key, RightName(missing));
  }
  if (address < entry.address) {
    return ErrnoError(EACCES, "%s 0x%06x covers %d bytes at %#x; this starts %d bytes before it",
                      kind, key, entry.length, entry.address, entry.address - address);
  }
  const uint64_t offset = address - entry.address;
  if (offset > entry.length || length > entry.length - offset) {
    return ErrnoError(EACCES, "%s 0x%06x covers %d bytes at %#x; this ends %d bytes past it", kind,
                      key, entry.length, entry.address, offset - entry.length + length);
  }
  // By number, since an implicit region starts at null.
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(entry.memory) + offset);
}

// Calls copy(memory, done, size) for each piece of the list that [offset, offset + size) covers.
template <typename Copy>
absl::Status Walk(const KeyTable& keys, const Accessor& accessor, std::span<const ibv_sge> list,
                  uint64_t offset, size_t size, unsigned access, Copy copy) {
  size_t done = 0;
  for (const ibv_sge& segment : list) {
    if (done == size) break;
    if (offset >= segment.length) {
      offset -= segment.length;
      continue;
    }
    FAUX_ASSIGN_OR_RETURN(
        std::byte* const memory,
        keys.ResolveLocal(accessor, segment.lkey, segment.addr, segment.length, access));
    const size_t piece = std::min<size_t>(segment.length - offset, size - done);
    if (!copy(memory + offset, done, piece)) return UnmappedError(segment.lkey);
    done += piece;
    offset = 0;
  }
  return absl::OkStatus();
}

}  // namespace

uint32_t KeyTable::Add(KeyEntry& entry) {
  last_index_ = entries_.AddAfter(last_index_, 0xfffffe, entry);
  return last_index_ << 8;
}

absl::StatusOr<std::byte*> KeyTable::ResolveRemote(const Accessor& accessor, uint32_t rkey,
                                                   uint64_t address, uint64_t length,
                                                   unsigned access) const {
  const KeyEntry* entry = Find(rkey);
  if (entry != nullptr && entry->valid && entry->rkey == rkey) {
    return Resolve(*entry, "rkey", rkey, accessor, address, length, access);
  }
  if (entry != nullptr && entry->region != nullptr && entry->lkey == rkey) {
    return ErrnoError(EACCES, "0x%06x is an lkey; that region's rkey is 0x%06x", rkey, entry->rkey);
  }
  return ErrnoError(EACCES, "rkey 0x%06x names no registered region or bound window", rkey);
}

absl::StatusOr<std::byte*> KeyTable::ResolveLocal(const Accessor& accessor, uint32_t lkey,
                                                  uint64_t address, uint64_t length,
                                                  unsigned access) const {
  const KeyEntry* entry = Find(lkey);
  if (entry != nullptr && entry->region != nullptr) {
    if (entry->lkey == lkey)
      return Resolve(*entry, "lkey", lkey, accessor, address, length, access);
    if (entry->rkey == lkey) {
      return ErrnoError(EACCES, "0x%06x is an rkey; that region's lkey is 0x%06x", lkey,
                        entry->lkey);
    }
  }
  return ErrnoError(EACCES, "lkey 0x%06x names no registered region", lkey);
}

absl::Status KeyTable::Gather(const Accessor& accessor, const DmaTag& tag,
                              std::span<const ibv_sge> list, uint64_t offset,
                              std::span<std::byte> to) const {
  return Walk(*this, accessor, list, offset, to.size(), 0,
              [&](const std::byte* memory, size_t done, size_t size) {
                return node_.dma().Read(tag, memory, to.subspan(done, size));
              });
}

absl::Status KeyTable::Scatter(const Accessor& accessor, const DmaTag& tag,
                               std::span<const ibv_sge> list, uint64_t offset,
                               std::span<const std::byte> from) const {
  return Walk(*this, accessor, list, offset, from.size(), IBV_ACCESS_LOCAL_WRITE,
              [&](std::byte* memory, size_t done, size_t size) {
                return node_.dma().Write(tag, from.subspan(done, size), memory);
              });
}

uint64_t TotalLength(std::span<const ibv_sge> list) {
  uint64_t total = 0;
  for (const ibv_sge& segment : list) total += segment.length;
  return total;
}

absl::Status UnmappedError(uint32_t key) {
  return ErrnoError(EFAULT,
                    "the memory behind key 0x%06x was unmapped or protected while registered", key);
}

}  // namespace fauxband::emu
