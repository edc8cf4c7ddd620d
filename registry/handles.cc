#include "registry/handles.h"

#include <algorithm>

namespace fauxband::registry {
namespace {

DAT_IA_HANDLE NumberAt(uintptr_t index) { return reinterpret_cast<DAT_IA_HANDLE>(index + 1); }
uintptr_t IndexOfNumber(DAT_IA_HANDLE number) { return reinterpret_cast<uintptr_t>(number) - 1; }

}  // namespace

DAT_IA_HANDLE IaHandles::NumberOf(DAT_IA_HANDLE pointer) const {
  if (!IsAddress(pointer)) return nullptr;
  for (uintptr_t index = 0; index < kCapacity; ++index) {
    if (pointers_[index].load(std::memory_order_acquire) == pointer) return NumberAt(index);
  }
  return nullptr;
}

DAT_IA_HANDLE IaHandles::Reserve() {
  for (uintptr_t tried = 0; tried < kCapacity; ++tried) {
    const uintptr_t index = next_++ % kCapacity;
    if (reserved_[index]) continue;
    reserved_[index] = true;
    return NumberAt(index);
  }
  return nullptr;
}

void IaHandles::Bind(DAT_IA_HANDLE number, DAT_IA_HANDLE pointer) {
  // The provider may already have reused the memory of an IA whose close has yet to return.
  if (DAT_IA_HANDLE closing = NumberOf(pointer)) pointers_[IndexOfNumber(closing)] = nullptr;
  pointers_[IndexOfNumber(number)] = pointer;
}

void IaHandles::Release(DAT_IA_HANDLE number) {
  pointers_[IndexOfNumber(number)] = nullptr;
  reserved_[IndexOfNumber(number)] = false;
}

size_t ProviderTables::IndexOf(const DAT_PROVIDER* table) const {
  size_t index = 0;
  while (index < kCapacity && slots_[index].table != table) ++index;
  return index;
}

bool ProviderTables::HasExtensions(const DAT_PROVIDER* table) const {
  const size_t index = IndexOf(table);
  return index < kCapacity && slots_[index].has_extensions;
}

void ProviderTables::NoteExtensions(const DAT_PROVIDER* table) {
  if (const size_t index = IndexOf(table); index < kCapacity) slots_[index].has_extensions = true;
}

bool ProviderTables::Add(const DAT_PROVIDER* table) {
  size_t index = IndexOf(table);
  if (index == kCapacity) index = IndexOf(nullptr);
  if (index == kCapacity) return false;
  ++slots_[index].registrations;
  slots_[index].table = table;
  used_ = std::max(used_.load(), index + 1);
  return true;
}

void ProviderTables::Remove(const DAT_PROVIDER* table) {
  const size_t index = IndexOf(table);
  if (index == kCapacity || --slots_[index].registrations > 0) return;
  slots_[index].table = nullptr;
  slots_[index].has_extensions = false;
}

}  // namespace fauxband::registry
