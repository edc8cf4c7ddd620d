#include "provider/core/provider.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

struct Registration {
  Provider* provider;
  bool registered;
};

Mutex registrations_mutex ABSL_ACQUIRED_BEFORE(kProviderLock);

std::vector<Registration>& Registrations() ABSL_EXCLUSIVE_LOCKS_REQUIRED(registrations_mutex);

// A child must not inherit a lock that a thread of its parent held. The analysis cannot follow
// locks that are taken in a loop.
void LockAll() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  registrations_mutex.lock();
  for (const Registration& entry : Registrations()) entry.provider->lock().lock();
}

void UnlockAll() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  for (const Registration& entry : Registrations()) entry.provider->lock().unlock();
  registrations_mutex.unlock();
}

std::vector<Registration>& Registrations() {
  static auto* const entries = [] {
    pthread_atfork(LockAll, UnlockAll, UnlockAll);
    return new std::vector<Registration>;
  }();
  return *entries;
}

Registration* FindRegistration(const DAT_PROVIDER_INFO& wanted)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(registrations_mutex) {
  for (Registration& entry : Registrations()) {
    const DAT_PROVIDER_INFO& info = entry.provider->info();
    if (std::strcmp(info.ia_name, wanted.ia_name) == 0 &&
        info.dapl_version_major == wanted.dapl_version_major &&
        info.dapl_version_minor == wanted.dapl_version_minor &&
        info.is_thread_safe == wanted.is_thread_safe) {
      return &entry;
    }
  }
  return nullptr;
}

}  // namespace

void ProviderLock::unlock() {
  if (!deferred_.empty()) return UnlockAndRunDeferred();
  const transport::Idler idler = idler_;
  idler_.function = nullptr;
  mutex_.unlock();
  if (idler.function != nullptr) idler.function(idler.argument);
}

void ProviderLock::UnlockAndRunDeferred() {
  const std::vector<std::function<void()>> work = std::exchange(deferred_, {});
  unlock();
  for (const std::function<void()>& step : work) step();
}

Provider::Provider(const DAT_PROVIDER_INFO& info, const DAT_PROVIDER& table)
    : info_(info), table_(table) {
  table_.device_name = info_.ia_name;
  table_.extension = this;
}

void Provider::Register(const DAT_PROVIDER_INFO& info, const char* instance_data,
                        const DAT_PROVIDER& table) {
  Provider* provider = nullptr;
  {
    const MutexLock lock(registrations_mutex);
    Registration* entry = FindRegistration(info);
    if (entry == nullptr)
      entry = &Registrations().emplace_back(Registration{new Provider(info, table)});
    entry->registered = true;
    provider = entry->provider;
  }
  {
    const MutexLock lock(provider->lock());
    provider->instance_data_ = instance_data != nullptr ? instance_data : "";
  }
  dat_registry_add_provider(&provider->table_, &info);
}

void Provider::Unregister(const DAT_PROVIDER_INFO& info) {
  const Provider* provider = nullptr;
  {
    const MutexLock lock(registrations_mutex);
    Registration* entry = FindRegistration(info);
    if (entry == nullptr || !std::exchange(entry->registered, false)) return;
    provider = entry->provider;
  }
  dat_registry_remove_provider(&provider->table_, &info);
}

// dat_ia_open gives the provider only the IA's name. If several entries share it, the registry most
// likely chose the one that was loaded last.
Provider* Provider::Named(const char* name) {
  const MutexLock lock(registrations_mutex);
  const auto found = std::find_if(
      Registrations().rbegin(), Registrations().rend(), [name](const Registration& entry) {
        return entry.registered && std::strcmp(entry.provider->info().ia_name, name) == 0;
      });
  return found != Registrations().rend() ? found->provider : nullptr;
}

}  // namespace fauxband::provider
