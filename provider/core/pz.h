// A protection zone.

#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "provider/core/object.h"
#include "provider/transport/resources.h"

namespace fauxband::provider {

class Pz final : public Object {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_PZ;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_PZ;

  struct Destination {
    // Each send shares the address handle until it completes.
    std::shared_ptr<transport::AddressHandle> address_handle;
    // The datagram endpoint that resolved this destination. While it lives, every endpoint of the
    // zone may send there.
    const Object* resolver;
  };

  static DAT_RETURN Create(Ia& ia, DAT_PZ_HANDLE* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Pz(Ia& ia, std::unique_ptr<transport::ProtectionDomain> domain)
      : Object(ia, kType), domain_(std::move(domain)) {}

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* result) const;

  transport::ProtectionDomain& domain() const { return *domain_; }
  absl::flat_hash_map<ibv_ah*, Destination>& destinations() { return destinations_; }

 private:
  std::unique_ptr<transport::ProtectionDomain> domain_;
  absl::flat_hash_map<ibv_ah*, Destination> destinations_;
};

}  // namespace fauxband::provider
