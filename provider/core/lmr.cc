#include "provider/core/lmr.h"

#include <algorithm>

#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

unsigned AccessFor(const Ia& ia, unsigned privileges) {
  unsigned access = RemoteAccessFor(ia, privileges);
  // Verbs require local write with remote write or atomics. DAT's own checks still use
  // `privileges`.
  if ((privileges & DAT_MEM_PRIV_LOCAL_WRITE_FLAG) != 0 ||
      (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0) {
    access |= IBV_ACCESS_LOCAL_WRITE;
  }
  return ia.limits().max_rmrs > 0 ? access | IBV_ACCESS_MW_BIND : access;
}

// The file or shared memory behind the start of the range. Nothing unless the whole range is mapped
// with MAP_SHARED.
std::optional<MappedObject> FindSharedObject(uint64_t address, uint64_t length) {
  const auto mappings = MappingsBetween(address, address + length);
  if (!mappings || mappings->empty() || mappings->back().end != address + length ||
      !std::ranges::all_of(*mappings, &Mapping::shared)) {
    return std::nullopt;
  }
  return mappings->front().object;
}

}  // namespace

unsigned RemoteAccessFor(const Ia& ia, unsigned privileges) {
  unsigned access = 0;
  if ((privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG) != 0) access |= IBV_ACCESS_REMOTE_READ;
  if ((privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG) != 0) access |= IBV_ACCESS_REMOTE_WRITE;
  // Programs ask for the atomic right without first checking that the device has atomics, so on one
  // that lacks them the right is ignored.
  if ((privileges & DAT_IB_MEM_PRIV_REMOTE_ATOMIC) != 0 && ia.attributes().has_atomics()) {
    access |= IBV_ACCESS_REMOTE_ATOMIC;
  }
  return access;
}

DAT_RETURN Lmr::Create(Ia& ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION description,
                       DAT_VLEN length, DAT_PZ_HANDLE pz_handle, DAT_MEM_PRIV_FLAGS privileges,
                       DAT_VA_TYPE va_type, DAT_LMR_HANDLE* result, DAT_LMR_CONTEXT* lmr_context,
                       DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_size,
                       DAT_VADDR* registered_address) {
  Pz* pz = ia.Find<Pz>(pz_handle);
  if (pz == nullptr) return BadHandle(DAT_INVALID_HANDLE_PZ);
  if ((privileges & ~kAllPrivileges) != 0) return BadArgument(DAT_INVALID_ARG6);
  if (va_type == DAT_VA_TYPE_ZB) return kNotSupported;
  if (va_type != DAT_VA_TYPE_VA) return BadArgument(DAT_INVALID_ARG7);
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG8);
  Source source = {.type = type, .description = description, .length = length};
  FAUX_RETURN_IF_REFUSED(Resolve(ia, source));

  auto region = pz->domain().Register(reinterpret_cast<void*>(source.address), source.length,
                                      AccessFor(ia, privileges));
  if (ErrnoOf(region.status()) == EFAULT) {
    return Because(BadArgument(DAT_INVALID_ARG3), region.status().message());
  }
  if (!region.ok()) return Refuse(region.status(), DAT_RESOURCE_MEMORY_REGION);
  const Lmr& lmr = ia.Make<Lmr>(*pz, source, privileges, *std::move(region));
  ia.counters().Count(DCNT_IA_LMR_CREATE);
  *result = lmr.handle();
  SetIfWanted(lmr_context, lmr.context_);
  SetIfWanted(rmr_context, lmr.remote_context_);
  SetIfWanted(registered_size, source.length);
  SetIfWanted(registered_address, source.address);
  return kOk;
}

DAT_RETURN Lmr::Resolve(Ia& ia, Source& source) {
  if (source.type == DAT_MEM_TYPE_LMR) {
    const Lmr* original = ia.Find<Lmr>(source.description.for_lmr_handle);
    if (original == nullptr) return BadHandle(DAT_INVALID_HANDLE_LMR);
    source.address = original->source_.address;
    source.length = original->source_.length;
    return kOk;
  }
  const bool shared = source.type == DAT_MEM_TYPE_SHARED_VIRTUAL;
  if (!shared && source.type != DAT_MEM_TYPE_VIRTUAL) return BadArgument(DAT_INVALID_ARG2);
  source.address = reinterpret_cast<uintptr_t>(
      shared ? source.description.for_shared_memory.virtual_address : source.description.for_va);
  if (source.length == 0) return Error(DAT_LENGTH_ERROR);
  if (source.address == 0) return BadArgument(DAT_INVALID_ARG3);
  if (source.length > ia.info().limits.max_mr_size) return OutOf(DAT_RESOURCE_MEMORY_REGION);
  return shared ? ResolveShared(ia, source) : kOk;
}

DAT_RETURN Lmr::ResolveShared(Ia& ia, Source& source) {
  const DAT_LMR_COOKIE cookie = source.description.for_shared_memory.shared_memory_id;
  if (cookie == nullptr) return BadArgument(DAT_INVALID_ARG3);
  std::ranges::copy(*cookie, source.cookie.begin());
  source.shared = FindSharedObject(source.address, source.length);
  const auto names_other_memory = [&source](const auto& entry) {
    const Source& other = entry.second->source_;
    return other.shared && other.cookie == source.cookie && other.shared != source.shared;
  };
  if (!source.shared || std::ranges::any_of(ia.index().lmrs.all(), names_other_memory)) {
    return BadState(DAT_NO_SUBTYPE);
  }
  return kOk;
}

DAT_RETURN Lmr::Sync(Ia& ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
  if (count > 0 && segments == nullptr) return BadArgument(DAT_INVALID_ARG2);
  for (const DAT_LMR_TRIPLET& segment : std::span(segments, count)) {
    const Lmr* lmr = ia.index().lmrs.Find(segment.lmr_context);
    if (lmr == nullptr || !lmr->Covers(segment.virtual_address, segment.segment_length)) {
      return BadArgument(DAT_INVALID_ARG2);
    }
  }
  return kOk;
}

Lmr::Lmr(Ia& ia, Pz& pz, const Source& source, DAT_MEM_PRIV_FLAGS privileges,
         std::unique_ptr<transport::MemoryRegion> region)
    : Object(ia, kType),
      pz_(&pz),
      source_(source),
      privileges_(privileges),
      region_(std::move(region)),
      context_(region_->lkey()),
      remote_context_((privileges & kRemotePrivileges) != 0 ? region_->rkey() : 0) {
  ia.index().lmrs.Add(context_, *this);
  if (remote_context_ != 0) ia.index().remote_lmrs[remote_context_] = this;
}

Lmr::~Lmr() {
  ia().index().lmrs.Remove(context_);
  ia().index().remote_lmrs.erase(remote_context_);
}

DAT_RETURN Lmr::Free() {
  // The completion of an unbind may still be in the CQ, and would release this LMR.
  if (in_use()) ia().dispatcher().Progress();
  if (in_use()) return BadState(DAT_INVALID_STATE_LMR_IN_USE);
  ia().counters().Count(DCNT_IA_LMR_FREE);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN Lmr::Query(DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* result) {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_LMR_FIELD_ALL, result));
  *result = {.ia_handle = ia().consumer_handle(),
             .mem_type = source_.type,
             .region_desc = source_.description,
             .length = source_.length,
             .pz_handle = pz_->handle(),
             .mem_priv = privileges_,
             .va_type = DAT_VA_TYPE_VA,
             .lmr_context = context_,
             .rmr_context = remote_context_,
             .registered_size = source_.length,
             .registered_address = source_.address};
  if (source_.shared) {
    result->region_desc.for_shared_memory.shared_memory_id =
        reinterpret_cast<DAT_LMR_COOKIE>(source_.cookie.data());
  }
  return kOk;
}

}  // namespace fauxband::provider
