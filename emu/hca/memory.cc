#include "emu/hca/memory.h"

#include "base/newer_verbs.h"
#include "emu/hca/adapter.h"
#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

constexpr unsigned kRemoteChange = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned kWindowRights = kRemoteChange | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_ZERO_BASED;
constexpr unsigned kRegionRights = kWindowRights | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND |
                                   IBV_ACCESS_HUGETLB | IBV_ACCESS_ON_DEMAND | kFlushRights;
// Hints such as relaxed ordering, which a device may ignore.
constexpr unsigned kOptionalRights = 0x3ffU * IBV_ACCESS_OPTIONAL_FIRST;

// Far apart, so that a key which is off by one is no key at all.
constexpr uint32_t kLkeyVariant = 0x30;
constexpr uint32_t kRkeyVariant = 0xa0;

bool IsOnDemand(const RegionSpec& spec) { return (spec.access & IBV_ACCESS_ON_DEMAND) != 0; }

uint64_t PinnedBytes(const RegionSpec& spec) {
  if (spec.length == 0 || IsOnDemand(spec)) return 0;
  return reinterpret_cast<uintptr_t>(spec.memory) % kPinnedPageSize + spec.length;
}

absl::Status CheckRegion(Adapter& adapter, const RegionSpec& spec) {
  if (IsOnDemand(spec))
    FAUX_RETURN_IF_ERROR(adapter.Require(&Features::on_demand_paging, "on-demand paging"));
  if ((spec.access & kFlushRights) != 0)
    FAUX_RETURN_IF_ERROR(adapter.Require(&Features::flush, "flush"));
  if (const unsigned unknown = spec.access & ~(kRegionRights | kOptionalRights); unknown != 0) {
    return ErrnoError(EINVAL, "unknown access flags %#x", unknown);
  }
  const bool writable = (spec.access & IBV_ACCESS_LOCAL_WRITE) != 0;
  if ((spec.access & kRemoteChange) != 0 && !writable) {
    return ErrnoError(EINVAL, "remote write and atomic rights need IBV_ACCESS_LOCAL_WRITE too");
  }
  // An implicit region is the whole address space.
  if (IsOnDemand(spec) && spec.memory == nullptr && spec.length == SIZE_MAX && spec.io_address == 0)
    return absl::OkStatus();
  FAUX_RETURN_IF_ERROR(
      CheckAtMost("the region's length", spec.length, "max_mr_size", adapter.limits().max_mr_size));
  if (spec.io_address + spec.length < spec.io_address) {
    return ErrnoError(EINVAL, "%d bytes at %#x wrap around", spec.length, spec.io_address);
  }
  if (IsOnDemand(spec)) return absl::OkStatus();
  return adapter.node().dma().CheckMapped(spec.memory, spec.length, writable);
}

}  // namespace

absl::StatusOr<std::unique_ptr<ProtectionDomain>> ProtectionDomain::Create(Adapter& adapter) {
  FAUX_RETURN_IF_ERROR(adapter.Admit("ibv_alloc_pd"));
  FAUX_ASSIGN_OR_RETURN(Quota::Share quota, adapter.quotas().pd.Take());
  return std::unique_ptr<ProtectionDomain>(new ProtectionDomain(adapter, std::move(quota)));
}

absl::Status ProtectionDomain::Prefetch(const ibv_sge& range, bool for_write, bool now) const {
  const KeyEntry* entry = adapter_.keys().Find(range.lkey);
  if (entry == nullptr || entry->region == nullptr || entry->lkey != range.lkey) {
    return ErrnoError(ENOENT, "lkey 0x%06x names no registered region", range.lkey);
  }
  if ((entry->access & IBV_ACCESS_ON_DEMAND) == 0)
    return ErrnoError(EINVAL, "lkey 0x%06x lacks IBV_ACCESS_ON_DEMAND", range.lkey);
  const unsigned right = for_write ? unsigned{IBV_ACCESS_LOCAL_WRITE} : 0;
  const absl::StatusOr<std::byte*> memory =
      adapter_.keys().ResolveLocal({this, 0}, range.lkey, range.addr, range.length, right);
  if (!memory.ok()) {
    return ErrnoError(entry->pd != this || (entry->access & right) != right ? EPERM : EFAULT, "%s",
                      memory.status().message());
  }
  return now ? adapter_.node().dma().CheckMapped(*memory, range.length, for_write)
             : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<MemoryRegion>> MemoryRegion::Create(ProtectionDomain& pd,
                                                                   const RegionSpec& spec) {
  FAUX_RETURN_IF_ERROR(pd.adapter().Admit("ibv_reg_mr"));
  FAUX_ASSIGN_OR_RETURN(Quota::Share quota, pd.adapter().quotas().mr.Take());
  std::unique_ptr<MemoryRegion> region(new MemoryRegion(pd, std::move(quota)));
  FAUX_RETURN_IF_ERROR(region->Reregister(pd, spec));
  return region;
}

MemoryRegion::MemoryRegion(ProtectionDomain& pd, Quota::Share quota)
    : pd_(&pd), quota_(std::move(quota)), key_entry_{.region = this} {
  const uint32_t key = pd.adapter().keys().Add(key_entry_);
  key_entry_.lkey = key | kLkeyVariant;
  key_entry_.rkey = pd.adapter().profile().quirks.equal_keys ? key_entry_.lkey : key | kRkeyVariant;
}

MemoryRegion::~MemoryRegion() {
  Adapter& adapter = pd_->adapter();
  adapter.node().observers().Tell(&Observer::BeforeDeregistration, key_entry_);
  if (in_use()) {
    for (const auto& [index, entry] : adapter.keys()) {
      if (entry->window != nullptr && entry->window->region_.get() == this) entry->window->Unbind();
    }
  }
  adapter.keys().Remove(key_entry_.lkey);
}

absl::Status MemoryRegion::Reregister(ProtectionDomain& pd, const RegionSpec& spec) {
  Adapter& adapter = pd_->adapter();
  if (&pd.adapter() != &adapter) return ErrnoError(EINVAL, "the PD is on another device");
  FAUX_RETURN_IF_ERROR(CheckUnused(*this, "memory region"));
  FAUX_RETURN_IF_ERROR(CheckRegion(adapter, spec));
  FAUX_RETURN_IF_ERROR(locked_.Resize(PinnedBytes(spec)));
  pd_ = Use(&pd);
  key_entry_.pd = &pd;
  key_entry_.valid = true;
  key_entry_.address = (spec.access & IBV_ACCESS_ZERO_BASED) != 0 ? 0 : spec.io_address;
  key_entry_.length = spec.length;
  key_entry_.memory = static_cast<std::byte*>(spec.memory);
  key_entry_.access = spec.access;
  adapter.node().observers().Tell(&Observer::OnRegistered, key_entry_);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<MemoryWindow>> MemoryWindow::Create(ProtectionDomain& pd,
                                                                   ibv_mw_type type) {
  FAUX_RETURN_IF_ERROR(pd.adapter().Require(&Features::memory_windows, "memory windows"));
  if (pd.adapter().profile().quirks.cannot_allocate_windows) {
    return ErrnoError(EOPNOTSUPP,
                      "the device reports memory windows, but its driver cannot allocate one");
  }
  if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2) {
    return ErrnoError(EINVAL, "there are no windows of type %d", type);
  }
  FAUX_RETURN_IF_ERROR(pd.adapter().Admit("ibv_alloc_mw"));
  FAUX_ASSIGN_OR_RETURN(Quota::Share quota, pd.adapter().quotas().mw.Take());
  return std::unique_ptr<MemoryWindow>(new MemoryWindow(pd, type, std::move(quota)));
}

MemoryWindow::MemoryWindow(ProtectionDomain& pd, ibv_mw_type type, Quota::Share quota)
    : pd_(&pd), type_(type), quota_(std::move(quota)), key_entry_{.window = this, .pd = &pd} {
  key_entry_.rkey = pd.adapter().keys().Add(key_entry_);
}

MemoryWindow::~MemoryWindow() {
  Unbind();
  pd_->adapter().keys().Remove(key_entry_.rkey);
}

[[gnu::noinline]] absl::Status MemoryWindow::Bind(const Accessor& accessor,
                                                  const Binding& binding) {
  const KeyTable& keys = accessor.pd->adapter().keys();
  KeyEntry* entry = keys.Find(binding.window_key);
  if (entry == nullptr || entry->window == nullptr || entry->pd != accessor.pd) {
    return ErrnoError(EINVAL, "key 0x%06x names no window in the QP's protection domain",
                      binding.window_key);
  }
  MemoryWindow& window = *entry->window;
  const bool zero_based = (binding.access & IBV_ACCESS_ZERO_BASED) != 0;
  if (window.type_ == IBV_MW_TYPE_2 && entry->valid) {
    return ErrnoError(EINVAL, "window 0x%06x is of type 2 and still bound; invalidate it first",
                      entry->rkey);
  }
  if (window.type_ == IBV_MW_TYPE_2 && binding.length == 0) {
    return ErrnoError(EINVAL, "a window of type 2 cannot be bound to 0 bytes");
  }
  if (window.type_ == IBV_MW_TYPE_1 && zero_based) {
    return ErrnoError(EINVAL, "a window of type 1 cannot be zero-based");
  }
  if (binding.length == 0) {
    window.Unbind();
  } else {
    const unsigned needed =
        IBV_ACCESS_MW_BIND | ((binding.access & kRemoteChange) != 0 ? IBV_ACCESS_LOCAL_WRITE : 0);
    FAUX_ASSIGN_OR_RETURN(
        entry->memory,
        keys.ResolveLocal(accessor, binding.region_lkey, binding.address, binding.length, needed));
    window.region_ = Use(keys.Find(binding.region_lkey)->region);
    entry->valid = true;
    entry->address = zero_based ? 0 : binding.address;
    entry->length = binding.length;
    entry->access = binding.access & kWindowRights;
    entry->only_qp = window.type_ == IBV_MW_TYPE_2 ? accessor.qp_number : 0;
  }
  entry->rkey = (entry->rkey & ~0xffU) | (binding.new_key & 0xff);
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status MemoryWindow::Invalidate(const Accessor& accessor, uint32_t rkey) {
  KeyEntry* entry = accessor.pd->adapter().keys().Find(rkey);
  if (entry == nullptr || entry->rkey != rkey || entry->pd != accessor.pd) {
    return ErrnoError(EINVAL, "rkey 0x%06x names nothing in the QP's protection domain", rkey);
  }
  if (entry->window == nullptr || entry->window->type_ != IBV_MW_TYPE_2) {
    return ErrnoError(EINVAL, "rkey 0x%06x cannot be invalidated: it is no window of type 2", rkey);
  }
  if (entry->valid && entry->only_qp != accessor.qp_number) {
    return ErrnoError(EINVAL, "window 0x%06x is bound through qp 0x%06x", rkey, entry->only_qp);
  }
  entry->window->Unbind();
  return absl::OkStatus();
}

void MemoryWindow::Unbind() {
  key_entry_.valid = false;
  region_ = {};
}

}  // namespace fauxband::emu
