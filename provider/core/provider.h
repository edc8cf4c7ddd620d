// One dat.conf entry: its function table, its open IAs, and the lock for all that is in them.
//
// Threads: unless a comment says otherwise, everything in this folder needs that lock.

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/futex_lock.h"
#include "base/mutex.h"
#include "provider/core/dat.h"
#include "provider/core/handle_pool.h"
#include "provider/transport/waiting.h"

namespace fauxband::provider {

class Ia;

// The lock of whichever provider is in use, as annotations name it.
inline constexpr LockRole kProviderLock;

// A mutex whose holder can defer work, such as a consumer's callback, until it is unlocked.
class ABSL_LOCKABLE ProviderLock {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION();
  void AfterUnlock(std::function<void()> work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    deferred_.push_back(std::move(work));
  }
  // Runs `idler` after the next unlock. A poll that found nothing uses this to let others run.
  void IdleAfterUnlock(transport::Idler idler) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    idler_ = idler;
  }

 private:
  [[gnu::noinline]] void UnlockAndRunDeferred() ABSL_UNLOCK_FUNCTION();

  FutexLock mutex_;
  transport::Idler idler_ ABSL_GUARDED_BY(kProviderLock) = {};
  std::vector<std::function<void()>> deferred_ ABSL_GUARDED_BY(kProviderLock);
};

// Releases a held lock for its own lifetime. Other threads may destroy any object meanwhile.
class Unlocked {
 public:
  explicit Unlocked(ProviderLock& lock) ABSL_UNLOCK_FUNCTION(kProviderLock) : lock_(lock) {
    lock_.unlock();
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() ABSL_EXCLUSIVE_LOCK_FUNCTION(kProviderLock) { lock_.lock(); }

 private:
  ProviderLock& lock_;
};

// Never destroyed, because a call with a freed handle still finds its provider through the handle.
class Provider {
 public:
  // These four need no lock. Register makes the entry known to the registry with a copy of `table`.
  static void Register(const DAT_PROVIDER_INFO& info, const char* instance_data,
                       const DAT_PROVIDER& table) ABSL_LOCKS_EXCLUDED(kProviderLock);
  static void Unregister(const DAT_PROVIDER_INFO& info) ABSL_LOCKS_EXCLUDED(kProviderLock);
  // Null if no registered entry has that name.
  static Provider* Named(const char* name) ABSL_LOCKS_EXCLUDED(kProviderLock);
  // Null for a null handle.
  static Provider* Of(DAT_HANDLE handle) {
    return handle != nullptr ? static_cast<Provider*>(DAT_HANDLE_TO_PROVIDER(handle)->extension)
                             : nullptr;
  }

  ProviderLock& lock() ABSL_LOCK_RETURNED(kProviderLock) { return lock_; }
  HandlePool& handles() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { return handles_; }
  // That of its devices. It needs no lock.
  std::atomic<const transport::CallObserver*>& call_observer() { return call_observer_; }
  const DAT_PROVIDER_INFO& info() const { return info_; }
  const std::string& instance_data() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return instance_data_;
  }
  std::vector<std::unique_ptr<Ia>>& ias() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return ias_;
  }

 private:
  Provider(const DAT_PROVIDER_INFO& info, const DAT_PROVIDER& table);

  const DAT_PROVIDER_INFO info_;
  DAT_PROVIDER table_;
  ProviderLock lock_;
  std::atomic<const transport::CallObserver*> call_observer_ = nullptr;
  HandlePool handles_ ABSL_GUARDED_BY(kProviderLock){table_};
  std::string instance_data_ ABSL_GUARDED_BY(kProviderLock);
  std::vector<std::unique_ptr<Ia>> ias_ ABSL_GUARDED_BY(kProviderLock);
};

}  // namespace fauxband::provider
