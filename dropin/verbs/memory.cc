// Protection domains, regions and windows.

#include "dropin/verbs/memory.h"

#include <unistd.h>

#include <cstdlib>

#include "dropin/verbs/queue_pair.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

namespace fauxband::dropin {
namespace {

class Region final : public Object, public ibv_mr {
 public:
  static constexpr Kind kKind = Kind::kRegion;

  explicit Region(Context& owner) : Object(kKind, owner), ibv_mr{.context = owner.abi()} {}

  absl::Status Init(Pd& domain, const emu::RegionSpec& spec)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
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
    FAUX_RETURN_IF_ERROR(region_->Reregister(domain.emulated(), spec));
    Show(domain, spec);
    return absl::OkStatus();
  }

 private:
  absl::Status CheckUnused() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return emu::CheckUnused(*region_, "memory region");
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

void AddWindowCalls(verbs_context& verbs) {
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

ibv_mr* ibv_reg_mr_ex(ibv_pd* pd, const RegionRequest* request) {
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
  // The emulator's failures change nothing, so the old region is always still valid.
  static_assert(IBV_REREG_MR_ERR_INPUT == -1);
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Region * region, Find<Region>(mr));
    if (flags == 0 || (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED) != 0) {
      return ErrnoError(EINVAL, "flags %#x is no set of IBV_REREG_MR_CHANGE_*", flags);
    }
    if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0 && (addr == nullptr || length == 0)) {
      return ErrnoError(EINVAL, "a new translation needs an address and a length");
    }
    if ((flags & IBV_REREG_MR_CHANGE_ACCESS) == 0 && access != 0) {
      return ErrnoError(EINVAL, "access is given without IBV_REREG_MR_CHANGE_ACCESS");
    }
    Pd* domain = &region->domain();
    if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) {
      FAUX_ASSIGN_OR_RETURN(domain, Find<Pd>(pd));
      FAUX_RETURN_IF_ERROR(CheckSameContext(*region, *domain));
    }
    return region->Reregister(flags, *domain, AtOwnAddress(addr, length, access));
  });
}

int ibv_dereg_mr(ibv_mr* mr) {
  return ReturnErrno(__func__, [&] { return Destroy<Region>(mr); });
}

// Any memory suits the adapter, so the opaque ibv_buf is just the buffer's address.
void* ibv_alloc_buf(ibv_pd* pd, size_t size, void** buf) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<void*> {
    FAUX_RETURN_IF_ERROR(Find<Pd>(pd).status());
    FAUX_RETURN_IF_ERROR(CheckGiven(buf, "buf"));
    const int error = posix_memalign(buf, sysconf(_SC_PAGESIZE), size);
    if (error != 0) return ErrnoError(error, "cannot allocate %d bytes", size);
    return *buf;
  });
}

void ibv_free_buf(void* buf) { std::free(buf); }

ibv_mr* ibv_reg_buf_mr(ibv_pd* pd, void* /*buf*/, void* addr, size_t length, int access) {
  return ReturnPointer(__func__, [&] { return Register(pd, AtOwnAddress(addr, length, access)); });
}

// Regions pin nothing, so a fork cannot take their pages from the parent.
int ibv_fork_init() { return 0; }
ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }
int ibv_dontfork_range(void* /*base*/, size_t /*size*/) { return 0; }
int ibv_dofork_range(void* /*base*/, size_t /*size*/) { return 0; }

}  // extern "C"

}  // namespace fauxband::dropin
