// A local memory region.

#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/mappings.h"
#include "provider/core/object.h"
#include "provider/core/pz.h"
#include "provider/transport/resources.h"

namespace fauxband::provider {

inline constexpr unsigned kRemotePrivileges = unsigned{DAT_MEM_PRIV_REMOTE_READ_FLAG} |
                                              DAT_MEM_PRIV_REMOTE_WRITE_FLAG |
                                              unsigned{DAT_IB_MEM_PRIV_REMOTE_ATOMIC};
inline constexpr unsigned kAllPrivileges = kRemotePrivileges | DAT_MEM_PRIV_ALL_FLAG;

constexpr bool Contains(uint64_t outer, uint64_t outer_length, uint64_t inner,
                        uint64_t inner_length) {
  return inner >= outer && inner_length <= outer_length &&
         inner - outer <= outer_length - inner_length;
}

// The verbs rights for the remote ones among `privileges`.
unsigned RemoteAccessFor(const Ia& ia, unsigned privileges);

// In use while an RMR is bound to it.
class Lmr final : public Object {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_LMR;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_LMR;

  // The region as the consumer described it, and the address range that the description resolves
  // to.
  struct Source {
    DAT_MEM_TYPE type;
    DAT_REGION_DESCRIPTION description;
    uint64_t address;
    uint64_t length;
    std::array<char, DAT_LMR_COOKIE_SIZE> cookie;
    std::optional<MappedObject> shared;
  };

  static DAT_RETURN Create(Ia& ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description,
                           DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                           DAT_VA_TYPE va_type, DAT_LMR_HANDLE* result,
                           DAT_LMR_CONTEXT* lmr_context, DAT_RMR_CONTEXT* rmr_context,
                           DAT_VLEN* registered_size, DAT_VADDR* registered_address)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Serves both sync calls. Memory is coherent on every transport, so it only checks the segments.
  static DAT_RETURN Sync(Ia& ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  Lmr(Ia& ia, Pz& pz, const Source& source, DAT_MEM_PRIV_FLAGS privileges,
      std::unique_ptr<transport::MemoryRegion> region);
  ~Lmr() override;

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* result);

  const Pz* pz() const { return pz_.get(); }
  transport::MemoryRegion& region() const { return *region_; }
  DAT_LMR_CONTEXT context() const { return context_; }
  bool allows(unsigned privileges) const { return (privileges_ & privileges) == privileges; }
  bool Covers(uint64_t address, uint64_t length) const {
    return Contains(source_.address, source_.length, address, length);
  }

 private:
  static DAT_RETURN Resolve(Ia& ia, Source& source) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  static DAT_RETURN ResolveShared(Ia& ia, Source& source)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const Use<Pz> pz_;
  Source source_;
  const DAT_MEM_PRIV_FLAGS privileges_;
  const std::unique_ptr<transport::MemoryRegion> region_;
  const DAT_LMR_CONTEXT context_;
  // 0 with no remote rights.
  const DAT_RMR_CONTEXT remote_context_;
};

}  // namespace fauxband::provider
