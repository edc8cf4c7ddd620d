// From a consumer's handle to the provider that serves it.
//
// Lookups take no lock and may run at any time: they are on the data path, and providers make them
// while holding locks of their own. Changes must be serialised by the caller.

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "registry/dat_api.h"

namespace fauxband::registry {

// Whether `handle` could be an object's address. IA handles, being small integers, are not.
inline bool IsAddress(DAT_HANDLE handle) {
  constexpr uintptr_t kLowestAddress = 0x10000;
  const auto value = reinterpret_cast<uintptr_t>(handle);
  return value >= kLowestAddress && value % alignof(void*) == 0 && static_cast<intptr_t>(value) > 0;
}

// Consumers know an IA by a small integer, and its provider by a pointer.
class IaHandles {
 public:
  static constexpr uintptr_t kCapacity = 4096;

  // Null unless `number` is an open IA.
  DAT_IA_HANDLE PointerOf(DAT_IA_HANDLE number) const {
    const uintptr_t index = reinterpret_cast<uintptr_t>(number) - 1;
    return index < kCapacity ? pointers_[index].load(std::memory_order_acquire) : nullptr;
  }
  DAT_IA_HANDLE NumberOf(DAT_IA_HANDLE pointer) const;

  // Null if all numbers are taken. They are given out in turn, so a closed one stays invalid for
  // as long as possible.
  DAT_IA_HANDLE Reserve();
  void Bind(DAT_IA_HANDLE number, DAT_IA_HANDLE pointer);
  void Release(DAT_IA_HANDLE number);

 private:
  std::array<std::atomic<DAT_IA_HANDLE>, kCapacity> pointers_{};
  std::array<bool, kCapacity> reserved_{};
  uintptr_t next_ = 0;
};

// The provider tables that are registered. The first word of every object points to its table; a
// handle whose first word points elsewhere is stale or was never one, and must not be called.
class ProviderTables {
 public:
  static constexpr size_t kCapacity = 1024;

  // Null unless `object` belongs to a registered provider.
  const DAT_PROVIDER* TableOf(DAT_HANDLE object) const {
    if (!IsAddress(object)) return nullptr;
    const DAT_PROVIDER* table = DAT_HANDLE_TO_PROVIDER(object);
    const size_t used = used_.load(std::memory_order_acquire);
    for (size_t i = 0; i < used; ++i) {
      if (slots_[i].table.load(std::memory_order_acquire) == table) return table;
    }
    return nullptr;
  }

  // A provider built without extensions has a shorter table, whose last entry must not be read.
  bool HasExtensions(const DAT_PROVIDER* table) const;
  void NoteExtensions(const DAT_PROVIDER* table);

  // A table may be added several times. False if there is no room.
  bool Add(const DAT_PROVIDER* table);
  void Remove(const DAT_PROVIDER* table);

 private:
  struct Slot {
    std::atomic<const DAT_PROVIDER*> table = nullptr;
    std::atomic<bool> has_extensions = false;
    int registrations = 0;
  };

  // kCapacity if there is no such slot.
  size_t IndexOf(const DAT_PROVIDER* table) const;

  std::array<Slot, kCapacity> slots_{};
  // No slot from here on has ever held a table.
  std::atomic<size_t> used_ = 0;
};

// Constant-initialised and never destroyed, so that DAT works in constructors and exit handlers.
inline constinit IaHandles ia_handles;
inline constinit ProviderTables provider_tables;

}  // namespace fauxband::registry
