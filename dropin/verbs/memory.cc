// Protection domains, regions and windows.

#include "dropin/verbs/memory.h"

#include <unistd.h>

#include <cstdlib>

#include "dropin/verbs/queue_pair.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

// Newer than some of the headers that we build with.
struct ibv_buf;
struct ibv_mr_init_attr;

namespace fauxband::dropin {
namespace {

class Region final : public Object, public ibv_mr {
 public:
  static constexpr Kind kKind = Kind::kRegion;

  explicit Region(Context& owner) : Object(kKind, owner), ibv_mr{.context = owner.abi()} {}

  absl::Status Init(Pd& domain, const emu::RegionSpec& spec)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    FAUX_RETURN_IF_ERROR(CheckPinnable(spec));
    FAUX_ASSIGN_OR_RETURN(region_, emu::MemoryRegion::Create(domain.emulated(), spec));
    IssueHandle(handle);
    Show(domain, spec);
    return absl::OkStatus();
  }

  ibv_mr* abi() { return this; }
  Pd& domain() const { return *domain_; }

  // `flags` says which parts of `wanted` count.
  absl::Status Reregister(int flags, Pd& domain, const emu::RegionSpec& wanted) {
    const EmulatorLock lock(emulator());
    emu::RegionSpec spec = (flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0 ? wanted : spec_;
    spec.access = (flags & IBV_REREG_MR_CHANGE_ACCESS) != 0 ? wanted.access : spec_.access;
    FAUX_RETURN_IF_ERROR(CheckPinnable(spec));
    FAUX_RETURN_IF_ERROR(region_->Reregister(domain.emulated(), spec));
    Show(domain, spec);
    return absl::OkStatus();
  }

 private:
  absl::Status CheckUnused() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return emu::CheckUnused(*region_, "memory region");
  }

  // MR-1: what Linux asks of a region before the adapter sees it.
  absl::Status CheckPinnable(const emu::RegionSpec& spec) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    const uint64_t lead = reinterpret_cast<uintptr_t>(spec.memory) % getpagesize();
    if (lead + spec.length == 0) return ErrnoError(EINVAL, "the region has no page");
    if (spec.io_address % getpagesize() != lead) {
      return ErrnoError(EINVAL,
                        "iova %#x and the address %p are at different offsets in their pages",
                        spec.io_address, spec.memory);
    }
    // A window may grant writes, so the pages are pinned for them.
    if ((spec.access & (IBV_ACCESS_MW_BIND | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND)) !=
        IBV_ACCESS_MW_BIND)
      return absl::OkStatus();
    return emulator().node().dma().CheckMapped(spec.memory, spec.length, /*writable=*/true);
  }

  void Show(Pd& domain, const emu::RegionSpec& spec) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    pd = domain_ = &domain;
    spec_ = spec;
    addr = spec.memory;
    length = spec.length;
    lkey = region_->lkey();
    rkey = region_->rkey();
  }

  Pd* domain_ = nullptr;
  emu::RegionSpec spec_ ABSL_GUARDED_BY(kEmulatorLock) = {};
  std::unique_ptr<emu::MemoryRegion> region_;
};

class Window final : public Object, public ibv_mw {
 public:
  static constexpr Kind kKind = Kind::kWindow;

  explicit Window(Context& owner) : Object(kKind, owner), ibv_mw{.context = owner.abi()} {}

  absl::Status Init(Pd& domain, ibv_mw_type window_type)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    FAUX_ASSIGN_OR_RETURN(window_, emu::MemoryWindow::Create(domain.emulated(), window_type));
    IssueHandle(handle);
    pd = domain.abi();
    rkey = window_->rkey();
    type = window_type;
    return absl::OkStatus();
  }

  ibv_mw* abi() { return this; }

 private:
  std::unique_ptr<emu::MemoryWindow> window_;
};

// ibv_mr_init_attr, which is newer than the headers that we build with.
struct RegionRequest {
  enum : uint64_t { kHasIova = 1 << 0, kHasAddress = 1 << 1, kHasBuffer = 1 << 5 };

  size_t length;
  unsigned access;
  uint64_t comp_mask;
  uint64_t iova;
  void* address;
};

emu::RegionSpec AtOwnAddress(void* memory, size_t length, unsigned access) {
  return {memory, length, reinterpret_cast<uintptr_t>(memory), access};
}

absl::StatusOr<ibv_mr*> Register(ibv_pd* pd, const emu::RegionSpec& spec) {
  FAUX_ASSIGN_OR_RETURN(Pd * domain, Find<Pd>(pd));
  return Create<Region>(domain->owner(), *domain, spec);
}

// What libibverbs checks of an ibv_rereg_mr itself. The rest is the kernel's command.
absl::Status CheckChanges(int flags, const void* address, size_t length, int access) {
  if ((flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) != 0) {
    return ErrnoError(EINVAL, "flags %#x is no set of IBV_REREG_MR_CHANGE_*", flags);
  }
  if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0 && (address == nullptr || length == 0)) {
    return ErrnoError(EINVAL, "a new translation needs an address and a length");
  }
  if ((flags & IBV_REREG_MR_CHANGE_ACCESS) == 0 && access != 0) {
    return ErrnoError(EINVAL, "access is given without IBV_REREG_MR_CHANGE_ACCESS");
  }
  return absl::OkStatus();
}

// An ibv_buf. Any memory suits the adapter.
struct Buffer {
  ibv_pd* pd;
  size_t size;
  std::unique_ptr<void, decltype(&std::free)> memory;
};

absl::Status CheckWithin(const Buffer* buffer, const ibv_pd* pd, const emu::RegionSpec& spec) {
  FAUX_RETURN_IF_ERROR(CheckGiven(buffer, "buf"));
  if (buffer->pd != pd) return ErrnoError(EINVAL, "the buffer was allocated for another PD");
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(spec.memory) - reinterpret_cast<uintptr_t>(buffer->memory.get());
  if (offset <= buffer->size && spec.length <= buffer->size - offset) return absl::OkStatus();
  return ErrnoError(EINVAL, "%d bytes at %p are not within the buffer's %d at %p", spec.length,
                    spec.memory, buffer->size, buffer->memory.get());
}

absl::Status Advise(ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags,
                    std::span<const ibv_sge> ranges) {
  FAUX_ASSIGN_OR_RETURN(const Pd* domain, Find<Pd>(pd));
  FAUX_RETURN_IF_ERROR(
      domain->owner().adapter().Require(&emu::Features::on_demand_paging, "on-demand paging"));
  if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) return Lacks("such advice");
  if ((flags & ~IBV_ADVISE_MR_FLAG_FLUSH) != 0)
    return ErrnoError(EINVAL, "flags %#x has unknown bits", flags);
  if (ranges.empty() || ranges.data() == nullptr) return ErrnoError(EINVAL, "sg_list is empty");
  const EmulatorLock lock(domain->emulator());
  for (const ibv_sge& range : ranges) {
    FAUX_RETURN_IF_ERROR(domain->emulated().Prefetch(
        range, /*for_write=*/advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
        /*now=*/flags != 0 && advice != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT));
  }
  return absl::OkStatus();
}

// The program's `rkey` changes at the post. It puts the old one back if the bind fails.
absl::Status BindType1(ibv_qp* qp, ibv_mw* mw, const ibv_mw_bind& bind) {
  const ibv_mw_bind_info& info = bind.bind_info;
  const emu::Binding binding = {.window_key = mw->rkey,
                                .new_key = ibv_inc_rkey(mw->rkey),
                                .region_lkey = info.mr != nullptr ? info.mr->lkey : 0,
                                .access = info.mw_access_flags,
                                .address = info.addr,
                                .length = info.length};
  const Qp& queue_pair = Qp::From(qp);
  FAUX_RETURN_IF_ERROR(Run(queue_pair.emulator(), [&] {
    return queue_pair.emulated().PostBind(bind.wr_id, bind.send_flags, binding);
  }));
  mw->rkey = binding.new_key;
  return absl::OkStatus();
}

}  // namespace

absl::Status Pd::Init() {
  FAUX_ASSIGN_OR_RETURN(pd_, emu::ProtectionDomain::Create(owner().adapter()));
  IssueHandle(handle);
  return absl::OkStatus();
}

void AddMemoryCalls(verbs_context& verbs) {
  verbs.advise_mr = [](ibv_pd* pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* list,
                       uint32_t count) {
    return ReturnErrno("ibv_advise_mr", [&] { return Advise(pd, advice, flags, {list, count}); });
  };
  ibv_context_ops& ops = verbs.context.ops;
  ops.alloc_mw = [](ibv_pd* pd, ibv_mw_type type) {
    return ReturnPointer("ibv_alloc_mw", [&]() -> absl::StatusOr<ibv_mw*> {
      FAUX_ASSIGN_OR_RETURN(Pd * domain, Find<Pd>(pd));
      return Create<Window>(domain->owner(), *domain, type);
    });
  };
  ops.bind_mw = [](ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* bind) {
    return ReturnErrno("ibv_bind_mw", [&] { return BindType1(qp, mw, *bind); });
  };
  ops.dealloc_mw = [](ibv_mw* mw) {
    return ReturnErrno("ibv_dealloc_mw", [&] { return Destroy<Window>(mw); });
  };
}

extern "C" {

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_pd*> {
    FAUX_ASSIGN_OR_RETURN(Context * owner, Find<Context>(context));
    return Create<Pd>(*owner);
  });
}

int ibv_dealloc_pd(ibv_pd* pd) {
  return ReturnErrno(__func__, [&] { return Destroy<Pd>(pd); });
}

// verbs.h turns a program's ibv_reg_mr into any of these three, so they share its name.
ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  return ReturnPointer("ibv_reg_mr", [&] { return Register(pd, {addr, length, iova, access}); });
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, size_t length, uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

ibv_mr* ibv_reg_mr_ex(ibv_pd* pd, ibv_mr_init_attr* attr) {
  const auto* request = reinterpret_cast<const RegionRequest*>(attr);
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_mr*> {
    FAUX_RETURN_IF_ERROR(CheckGiven(request, "mr_init_attr"));
    const uint64_t mask = request->comp_mask & ~RegionRequest::kHasBuffer;
    if ((mask & ~RegionRequest::kHasIova) != RegionRequest::kHasAddress) {
      return Lacks("dma-buf regions or DMA handles");
    }
    emu::RegionSpec spec = AtOwnAddress(request->address, request->length, request->access);
    if ((mask & RegionRequest::kHasIova) != 0) spec.io_address = request->iova;
    return Register(pd, spec);
  });
}

int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, size_t length, int access) {
  if (ReturnErrno(__func__, [&] { return CheckChanges(flags, addr, length, access); }) != 0)
    return IBV_REREG_MR_ERR_INPUT;
  const int error = ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Region * region, Find<Region>(mr));
    if (flags == 0) return ErrnoError(EINVAL, "flags asks for no change");
    Pd* domain = &region->domain();
    if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) {
      FAUX_ASSIGN_OR_RETURN(domain, Find<Pd>(pd));
      FAUX_RETURN_IF_ERROR(CheckSameContext(*region, *domain));
    }
    return region->Reregister(flags, *domain, AtOwnAddress(addr, length, access));
  });
  return error != 0 ? IBV_REREG_MR_ERR_CMD : 0;
}

int ibv_dereg_mr(ibv_mr* mr) {
  return ReturnErrno(__func__, [&] { return Destroy<Region>(mr); });
}

void* ibv_alloc_buf(ibv_pd* pd, size_t size, ibv_buf** buf) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<void*> {
    FAUX_RETURN_IF_ERROR(Find<Pd>(pd).status());
    FAUX_RETURN_IF_ERROR(CheckGiven(buf, "buf"));
    void* memory = nullptr;
    const int error = posix_memalign(&memory, getpagesize(), size);
    if (error != 0) return ErrnoError(error, "cannot allocate %d bytes", size);
    Buffer buffer = {pd, size, {memory, std::free}};
    *buf = reinterpret_cast<ibv_buf*>(new Buffer(std::move(buffer)));
    return memory;
  });
}

void ibv_free_buf(ibv_buf* buf) { delete reinterpret_cast<Buffer*>(buf); }

ibv_mr* ibv_reg_buf_mr(ibv_pd* pd, ibv_buf* buf, void* addr, size_t length, int access) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_mr*> {
    const emu::RegionSpec spec = AtOwnAddress(addr, length, access);
    FAUX_RETURN_IF_ERROR(CheckWithin(reinterpret_cast<Buffer*>(buf), pd, spec));
    return Register(pd, spec);
  });
}

// Regions pin nothing, so a fork cannot take their pages from the parent.
int ibv_fork_init() { return 0; }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
int ibv_dontfork_range(void* /*base*/, size_t /*size*/) { return 0; }
int ibv_dofork_range(void* /*base*/, size_t /*size*/) { return 0; }

}  // extern "C"

}  // namespace fauxband::dropin
