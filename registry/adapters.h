// The open IAs, each of which keeps its provider loaded. Thread-safe.

#pragma once

#include <cstdarg>
#include <map>
#include <string>

#include "base/mutex.h"
#include "registry/dat_api.h"
#include "registry/providers.h"

namespace fauxband::registry {

class Adapters {
 public:
  static Adapters& Get();

  // A failure is explained on stderr.
  DAT_RETURN Open(const ProviderKey& key, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                  DAT_IA_HANDLE* ia);
  DAT_RETURN Close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);

  // The extension that opens an adapter only to query it. The first of `args` receives the
  // provider's own pointer, which is good for CloseQuery alone.
  DAT_RETURN OpenQuery(const std::string& name, DAT_EXTENDED_OP operation, va_list args);
  DAT_RETURN CloseQuery(DAT_IA_HANDLE ia, DAT_EXTENDED_OP operation, va_list args);

 private:
  using Leases = std::multimap<DAT_IA_HANDLE, Providers::Lease>;

  // Takes an IA out of `leases` while it closes, so that only one thread can close it.
  Leases::node_type Claim(Leases Adapters::*leases, DAT_IA_HANDLE ia) ABSL_LOCKS_EXCLUDED(mutex_);

  // Also serialises changes to ia_handles. Never held during a call to a provider.
  Mutex mutex_;
  // By the handle that the consumer has.
  Leases open_ ABSL_GUARDED_BY(mutex_);
  Leases queried_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace fauxband::registry
