#include "registry/dat1/lmr_index.h"

#include <new>

namespace fauxband::dat1 {

LmrIndex& LmrIndex::Get() {
  // Never destroyed: programs free memory regions from exit handlers.
  static auto* const index = new LmrIndex;
  return *index;
}

bool LmrIndex::Add(DAT_LMR_HANDLE handle, const Lmr& lmr) {
  const MutexLock lock(mutex_);
  RemoveLocked(handle, additions_);
  const Entry entry = {.lmr = lmr, .added = additions_++};
  try {
    by_handle_.emplace(handle, entry);
    by_context_.emplace(entry.key(), handle);
    return true;
  } catch (const std::bad_alloc&) {
    by_handle_.erase(handle);
    return false;
  }
}

LmrIndex::Mark LmrIndex::mark() const {
  const MutexLock lock(mutex_);
  return additions_;
}

void LmrIndex::Remove(DAT_LMR_HANDLE handle, Mark before) {
  const MutexLock lock(mutex_);
  RemoveLocked(handle, before);
}

void LmrIndex::RemoveAllOf(DAT_IA_HANDLE ia, Mark before) {
  const MutexLock lock(mutex_);
  for (auto next = by_handle_.begin(); next != by_handle_.end();) {
    const auto& [handle, entry] = *next++;
    if (entry.lmr.ia == ia) RemoveLocked(handle, before);
  }
}

std::optional<LmrIndex::Lmr> LmrIndex::Describe(DAT_LMR_HANDLE handle) const {
  const MutexLock lock(mutex_);
  const auto found = by_handle_.find(handle);
  if (found == by_handle_.end()) return std::nullopt;
  return found->second.lmr;
}

DAT_LMR_HANDLE LmrIndex::Find(DAT_IA_HANDLE ia, DAT_LMR_CONTEXT context) const {
  const MutexLock lock(mutex_);
  const auto found = by_context_.lower_bound(Key{ia, context, additions_});
  if (found == by_context_.end()) return nullptr;
  const auto& [its_ia, its_context, added] = found->first;
  return its_ia == ia && its_context == context ? found->second : nullptr;
}

void LmrIndex::RemoveLocked(DAT_LMR_HANDLE handle, Mark before) {
  const auto found = by_handle_.find(handle);
  if (found == by_handle_.end() || found->second.added >= before) return;
  by_context_.erase(found->second.key());
  by_handle_.erase(found);
}

}  // namespace fauxband::dat1
