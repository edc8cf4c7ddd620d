// What an IA advertises, worked out from what its device has. The core enforces the same values.

#pragma once

#include <string>
#include <vector>

#include "base/socket_address.h"
#include "provider/core/dat.h"
#include "provider/transport/device.h"

namespace fauxband::provider {

// A work request's segments are translated on the stack.
inline constexpr DAT_COUNT kMaxSegments = 64;
inline constexpr size_t kMaxPrivateData = 256;

class Attributes {
 public:
  Attributes(const transport::DeviceInfo& device, const DAT_PROVIDER_INFO& entry);
  // The structures point into this object.
  Attributes(const Attributes&) = delete;
  Attributes& operator=(const Attributes&) = delete;

  const DAT_IA_ATTR& ia() const { return ia_; }
  const DAT_PROVIDER_ATTR& provider() const { return provider_; }

  bool has_atomics() const { return has_atomics_; }
  bool has_pz_scope() const { return ia_.max_rmrs > 0 && Has(DAT_RMR_SCOPE_PZ); }
  bool has_ep_scope() const { return ia_.max_rmrs > 0 && Has(DAT_RMR_SCOPE_EP); }

 private:
  bool Has(DAT_RMR_SCOPE scope) const {
    return provider_.rmr_scope_supported == scope ||
           provider_.rmr_scope_supported == DAT_RMR_SCOPE_ANY;
  }

  const bool has_atomics_;
  SocketAddress address_;
  const std::string mtu_;
  std::vector<DAT_NAMED_ATTR> named_;
  DAT_IA_ATTR ia_;
  DAT_PROVIDER_ATTR provider_;
};

}  // namespace fauxband::provider
