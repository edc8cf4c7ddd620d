#include "provider/verbs/protection_domain.h"

#include "provider/verbs/errors.h"
#include "provider/verbs/memory.h"
#include "provider/verbs/queue_pair.h"
#include "provider/verbs/shared_receive_queue.h"

namespace fauxband::verbs {
namespace {

class AddressHandle final : public transport::AddressHandle {
 public:
  explicit AddressHandle(UniqueAh ah) : ah_(std::move(ah)) {}

  ibv_ah* get() override { return ah_.get(); }

 private:
  UniqueAh ah_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<transport::MemoryRegion>> ProtectionDomain::Register(
    void* address, uint64_t length, unsigned access) {
  const ibv_device_attr& limits = adapter_.info.limits;
  if (limits.max_mw == 0) access &= ~IBV_ACCESS_MW_BIND;
  if (limits.atomic_cap == IBV_ATOMIC_NONE) access &= ~IBV_ACCESS_REMOTE_ATOMIC;

  absl::StatusOr<UniqueMr> mr = Pin(address, length, access);
  // With MW_BIND the kernel pins the pages for writing, which fails if they are read-only. Such
  // memory is registered again without that right.
  if (ErrnoOf(mr.status()) == EFAULT && (access & IBV_ACCESS_MW_BIND) != 0) {
    mr = Pin(address, length, access & ~IBV_ACCESS_MW_BIND);
  }
  if (ErrnoOf(mr.status()) == EFAULT) {
    return ErrnoError(EFAULT, "cannot register %d bytes at %p: not all of them are mapped%s",
                      length, address,
                      (access & IBV_ACCESS_LOCAL_WRITE) != 0 ? " and writable" : "");
  }
  if (!mr.ok()) return mr.status();
  return std::make_unique<MemoryRegion>(*std::move(mr));
}

absl::StatusOr<std::unique_ptr<transport::MemoryWindow>> ProtectionDomain::CreateWindow(
    ibv_mw_type type) {
  if (adapter_.info.limits.max_mw == 0) {
    return ErrnoError(EOPNOTSUPP, "%s has no memory windows", adapter_.info.name);
  }
  if (placeholder_ == nullptr) {
    FAUX_ASSIGN_OR_RETURN(placeholder_, Pin(&placeholder_memory_, 1, IBV_ACCESS_MW_BIND));
  }
  FAUX_ASSIGN_OR_RETURN(UniqueMw mw, Create<UniqueMw>("create a memory window", [&] {
                          return ibv_alloc_mw(pd_.get(), type);
                        }));
  return std::make_unique<MemoryWindow>(std::move(mw), *placeholder_);
}

absl::StatusOr<std::unique_ptr<transport::AddressHandle>> ProtectionDomain::CreateAddressHandle(
    const ibv_ah_attr& path) {
  ibv_ah_attr copy = path;
  FAUX_ASSIGN_OR_RETURN(UniqueAh ah, Create<UniqueAh>("create an address handle", [&] {
                          return ibv_create_ah(pd_.get(), &copy);
                        }));
  return std::make_unique<AddressHandle>(std::move(ah));
}

absl::StatusOr<std::unique_ptr<transport::SharedReceiveQueue>> ProtectionDomain::CreateSrq(
    transport::Tag tag, uint32_t depth, uint32_t segments) {
  return SharedReceiveQueue::Make(adapter_, *pd_, tag, depth, segments);
}

absl::StatusOr<std::unique_ptr<transport::QueuePair>> ProtectionDomain::CreateQp(
    const transport::QueuePairSpec& spec) {
  return QueuePair::Make(adapter_, async_, *pd_, spec);
}

absl::StatusOr<UniqueMr> ProtectionDomain::Pin(void* address, uint64_t length, unsigned access) {
  return Create<UniqueMr>(absl::StrFormat("register %d bytes", length),
                          [&] { return ibv_reg_mr(pd_.get(), address, length, access); });
}

}  // namespace fauxband::verbs
