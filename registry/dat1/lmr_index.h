// The LMRs made through DAT 1.2. Its binds name an LMR by context alone, and 2.0's need the handle.
// Thread-safe. No lock is held while a provider runs, since a provider may call the program back.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "base/mutex.h"
#include "registry/dat1/both_versions.h"

namespace fauxband::dat1 {

class LmrIndex {
 public:
  struct Lmr {
    DAT_IA_HANDLE ia;
    DAT_LMR_CONTEXT context;
    // As the program gave them, with Solaris's additions, which the provider never sees.
    v1::DAT_MEM_TYPE type;
    v1::DAT_MEM_PRIV_FLAGS rights;
  };

  // The number of additions so far. Another thread can be given a freed handle, and add it, before
  // the thread that freed it calls Remove. So that thread takes a Mark before the free, and Remove
  // leaves newer entries alone.
  using Mark = uint64_t;

  static LmrIndex& Get();

  // False if memory ran out.
  bool Add(DAT_LMR_HANDLE handle, const Lmr& lmr);
  Mark mark() const;
  void Remove(DAT_LMR_HANDLE handle, Mark before);
  void RemoveAllOf(DAT_IA_HANDLE ia, Mark before);

  std::optional<Lmr> Describe(DAT_LMR_HANDLE handle) const;
  // Null if there is none. The newest, if several share the context.
  DAT_LMR_HANDLE Find(DAT_IA_HANDLE ia, DAT_LMR_CONTEXT context) const;

 private:
  using Key = std::tuple<DAT_IA_HANDLE, DAT_LMR_CONTEXT, Mark>;

  struct Entry {
    Lmr lmr;
    Mark added;

    Key key() const { return {lmr.ia, lmr.context, added}; }
  };

  void RemoveLocked(DAT_LMR_HANDLE handle, Mark before) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable Mutex mutex_;
  Mark additions_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<DAT_LMR_HANDLE, Entry> by_handle_ ABSL_GUARDED_BY(mutex_);
  std::map<Key, DAT_LMR_HANDLE, std::greater<>> by_context_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace fauxband::dat1
