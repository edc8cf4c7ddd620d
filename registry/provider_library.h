// A provider's shared library, loaded for one dat.conf entry.

#pragma once

#include <memory>
#include <string>

#include "base/status.h"
#include "registry/dat_api.h"
#include "registry/dat_conf.h"

namespace fauxband::registry {

DAT_PROVIDER_INFO InfoOf(const ProviderKey& key);

class ProviderLibrary {
 public:
  // Loads the library and runs its dat_provider_init, which should register the entry's key.
  static absl::StatusOr<std::unique_ptr<ProviderLibrary>> Load(const ConfEntry& entry);

  ProviderLibrary(const ProviderLibrary&) = delete;
  ProviderLibrary& operator=(const ProviderLibrary&) = delete;
  // Runs dat_provider_fini and unloads.
  ~ProviderLibrary();

  // Leaves the code in memory, for a library that registered more than it was asked to.
  void NeverUnload() { unload_ = false; }
  // For a library whose init failed. The reference providers crash in a fini that follows that.
  void SkipFini() { run_fini_ = false; }

 private:
  ProviderLibrary(void* library, const ConfEntry& entry)
      : library_(library), info_(InfoOf(entry.key)), instance_data_(entry.instance_data) {}

  void* library_;
  // The provider may keep pointers to these two.
  DAT_PROVIDER_INFO info_;
  std::string instance_data_;
  bool run_fini_ = true;
  bool unload_ = true;
};

}  // namespace fauxband::registry
