// One dat.conf entry: its function table, its open IAs, and the lock for all that is in them.
//
// Threads: unless a comment says otherwise, everything in this folder needs that lock.

#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/futex_lock.h"
#include "provider/core/dat.h"
#include "provider/core/handle_pool.h"
#include "provider/transport/waiting.h"

namespace fauxband::provider {

class Ia;

// A mutex whose holder can defer work, such as a consumer's callback, until it is unlocked.
class ProviderLock {
 public:
  void lock() { mutex_.lock(); }
  void unlock();
  void AfterUnlock(std::function<void()> work) { deferred_.push_back(std::move(work)); }
  // Runs `idler` after the next unlock. A poll that found nothing uses this to let others run.
  void IdleAfterUnlock(transport::Idler idler) { idler_ = idler; }

 private:
  [[gnu::noinline]] void UnlockAndRunDeferred();

  FutexLock mutex_;
  transport::Idler idler_ = {};
  std::vector<std::function<void()>> deferred_;
};

// Releases a held lock for its own lifetime. Other threads may destroy any object meanwhile.
class Unlocked {
 public:
  explicit Unlocked(ProviderLock& lock) : lock_(lock) { lock_.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { lock_.lock(); }

 private:
  ProviderLock& lock_;
};

// Never destroyed, because a call with a freed handle still finds its provider through the handle.
class Provider {
 public:
  // These four need no lock. Register makes the entry known to the registry with a copy of `table`.
  static void Register(const DAT_PROVIDER_INFO& info, const char* instance_data,
                       const DAT_PROVIDER& table);
  static void Unregister(const DAT_PROVIDER_INFO& info);
  // Null if no registered entry has that name.
  static Provider* Named(const char* name);
  // Null for a null handle.
  static Provider* Of(DAT_HANDLE handle) {
    return handle != nullptr ? static_cast<Provider*>(DAT_HANDLE_TO_PROVIDER(handle)->extension)
                             : nullptr;
  }

  ProviderLock& lock() { return lock_; }
  HandlePool& handles() { return handles_; }
  const DAT_PROVIDER_INFO& info() const { return info_; }
  const std::string& instance_data() const { return instance_data_; }
  std::vector<std::unique_ptr<Ia>>& ias() { return ias_; }

 private:
  Provider(const DAT_PROVIDER_INFO& info, const DAT_PROVIDER& table);

  const DAT_PROVIDER_INFO info_;
  DAT_PROVIDER table_;
  ProviderLock lock_;
  HandlePool handles_{table_};
  std::string instance_data_;
  std::vector<std::unique_ptr<Ia>> ias_;
};

}  // namespace fauxband::provider
