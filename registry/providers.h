// The providers that dat.conf names and those that are registered. Thread-safe.

#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "base/status.h"
#include "registry/dat_api.h"
#include "registry/dat_conf.h"
#include "registry/provider_library.h"

namespace fauxband::registry {

class Providers {
  struct Registration;

  struct Releaser {
    Providers* providers;
    void operator()(Registration* registration) const { providers->Release(*registration); }
  };

 public:
  // Keeps a provider registered, and its library loaded.
  using Lease = std::unique_ptr<Registration, Releaser>;

  // Reads dat.conf at the first call, and reports its bad lines.
  static Providers& Get();

  DAT_RETURN Add(const ProviderKey& key, const DAT_PROVIDER* table);
  DAT_RETURN Remove(const ProviderKey& key, const DAT_PROVIDER* table);

  // The provider with the wanted name, major version and thread safety, and the lowest minor
  // version that is high enough. Loads it if need be. An error says why there is none.
  absl::StatusOr<Lease> Acquire(const ProviderKey& wanted);

  // The distinct keys of dat.conf, in its order.
  absl::StatusOr<std::vector<ProviderKey>> ConfiguredKeys() const;

  // Every key, configured or registered, that has this name.
  std::vector<ProviderKey> KeysNamed(const std::string& ia_name);

 private:
  struct Registration {
    ProviderKey key;
    const DAT_PROVIDER* table = nullptr;
    int leases = 0;
    // Null for a provider that the program registered itself.
    std::unique_ptr<ProviderLibrary> library;
  };

  Providers();

  void Release(Registration& registration);

  Registration* Find(const ProviderKey& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Registration*> Load(const ConfEntry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::string ExplainUnknownName() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Trace(const std::string& message) const;

  const bool tracing_;
  const absl::StatusOr<DatConf> conf_;

  // Held while a provider's init or fini runs, and those call Add and Remove. No other call into
  // a provider is made under it.
  RecursiveMutex mutex_;
  std::list<Registration> registrations_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace fauxband::registry
