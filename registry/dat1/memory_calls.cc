// The DAT 1.2 calls that describe memory: registering, binding and posting.

#include <algorithm>
#include <array>

#include "registry/dat1/dat2.h"
#include "registry/dat1/lmr_index.h"
#include "registry/dat1/structures.h"

namespace fauxband::v1 {
namespace {

using dat1::BadArgumentV1;
using dat1::Call;
using dat1::Dat2;
using dat1::LmrIndex;

// A list of segments as 2.0 wants it. It lives on the stack, since a post must not allocate. That
// is enough because providers read the list only during the call.
class Segments {
 public:
  static constexpr DAT_COUNT kCapacity = 256;

  // A null list or a negative count is left for the provider to judge.
  Segments(const DAT_LMR_TRIPLET* segments, DAT_COUNT count) : is_null_(segments == nullptr) {
    for (DAT_COUNT i = 0; !is_null_ && i < std::min(count, kCapacity) && fit_; ++i) {
      const std::optional<::DAT_LMR_TRIPLET> segment = dat1::ToV2(segments[i]);
      fit_ = segment.has_value();
      if (fit_) converted_[i] = *segment;
    }
  }

  bool fit() const { return fit_; }
  ::DAT_LMR_TRIPLET* data() { return is_null_ ? nullptr : converted_.data(); }

 private:
  const bool is_null_;
  bool fit_ = true;
  std::array<::DAT_LMR_TRIPLET, kCapacity> converted_;
};

// Every post takes a handle, a count and a list first.
template <typename Entry, typename... Rest>
DAT_RETURN Post(Entry entry, DAT_HANDLE handle, DAT_COUNT count, const DAT_LMR_TRIPLET* segments,
                Rest... rest) {
  if (count > Segments::kCapacity) return BadArgumentV1(2);
  Segments converted(segments, count);
  if (!converted.fit()) return BadArgumentV1(3);
  return Call(entry, handle, count, converted.data(), rest...);
}

template <typename Entry>
DAT_RETURN PostRdma(Entry entry, DAT_EP_HANDLE ep, DAT_COUNT count, const DAT_LMR_TRIPLET* segments,
                    DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                    DAT_COMPLETION_FLAGS flags) {
  if (remote == nullptr) return Post(entry, ep, count, segments, cookie, nullptr, flags);
  const std::optional<::DAT_RMR_TRIPLET> converted = dat1::ToV2(*remote);
  if (!converted.has_value()) return BadArgumentV1(5);
  return Post(entry, ep, count, segments, cookie, &*converted, flags);
}

template <typename Entry>
DAT_RETURN Sync(Entry entry, DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments, DAT_VLEN count) {
  if (segments == nullptr || count == 0) return Call(entry, ia, nullptr, count);
  for (DAT_VLEN done = 0; done < count; done += Segments::kCapacity) {
    const DAT_VLEN batch = std::min<DAT_VLEN>(count - done, Segments::kCapacity);
    Segments converted(segments + done, static_cast<DAT_COUNT>(batch));
    if (!converted.fit()) return BadArgumentV1(2);
    const DAT_RETURN code = Call(entry, ia, converted.data(), batch);
    if (code != DAT_SUCCESS) return code;
  }
  return DAT_SUCCESS;
}

// Relaxed ordering is never switched on, so there is none to disable.
uint32_t RightsToV2(DAT_MEM_PRIV_FLAGS rights) { return rights & ~DAT_MEM_PRIV_RO_DISABLE_FLAG; }

}  // namespace

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS rights,
                          DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_length,
                          DAT_VADDR* registered_address) {
  constexpr int kVaTypePosition = 7;
  DAT_LMR_CONTEXT context = 0;
  const DAT_RETURN code =
      Call(&Dat2::dat_lmr_create, ia, type == DAT_MEM_TYPE_SO_VIRTUAL ? DAT_MEM_TYPE_VIRTUAL : type,
           region, length, pz, RightsToV2(rights), DAT_VA_TYPE_VA, lmr, &context, rmr_context,
           registered_length, registered_address);
  if (code != DAT_SUCCESS) return dat1::WithoutArguments(code, {kVaTypePosition});
  if (!LmrIndex::Get().Add(*lmr, {dat1::ConsumersHandle(ia), context, type, rights})) {
    Call(&Dat2::dat_lmr_free, *lmr);
    return dat1::kOutOfMemoryV1;
  }
  if (lmr_context != nullptr) *lmr_context = context;
  return DAT_SUCCESS;
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param) {
  const DAT_RETURN code =
      dat1::Query(&Dat2::dat_lmr_query, lmr, dat1::LmrMaskToV2(mask), param, dat1::ToV1);
  if (code != DAT_SUCCESS || param == nullptr) return code;
  if (const std::optional<LmrIndex::Lmr> made = LmrIndex::Get().Describe(lmr)) {
    param->mem_type = made->type;
    param->mem_priv = made->rights;
  }
  return DAT_SUCCESS;
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count) {
  return Sync(&Dat2::dat_lmr_sync_rdma_read, ia, segments, count);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count) {
  return Sync(&Dat2::dat_lmr_sync_rdma_write, ia, segments, count);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr) {
  const LmrIndex::Mark before = LmrIndex::Get().mark();
  const DAT_RETURN code = Call(&Dat2::dat_lmr_free, lmr);
  if (code == DAT_SUCCESS) LmrIndex::Get().Remove(lmr, before);
  return code;
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param) {
  return dat1::Query(&Dat2::dat_rmr_query, rmr, dat1::RmrMaskToV2(mask), param, dat1::ToV1);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, const DAT_LMR_TRIPLET* range, DAT_MEM_PRIV_FLAGS rights,
                        DAT_EP_HANDLE ep, DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* context) {
  constexpr int kLmrPosition = 2;
  constexpr int kVaTypePosition = 5;
  ::DAT_RMR_PARAM owner = {};
  DAT_RETURN code = Call(&Dat2::dat_rmr_query, rmr, DAT_RMR_FIELD_IA_HANDLE, &owner);
  if (code != DAT_SUCCESS) return code;
  const std::optional<::DAT_LMR_TRIPLET> converted =
      range != nullptr ? dat1::ToV2(*range) : std::nullopt;
  if (!converted.has_value()) return BadArgumentV1(2);
  DAT_LMR_HANDLE lmr =
      LmrIndex::Get().Find(dat1::ConsumersHandle(owner.ia_handle), range->lmr_context);
  // An empty range unbinds, whatever its context.
  if (lmr == nullptr && range->segment_length != 0) return BadArgumentV1(2);
  code = Call(&Dat2::dat_rmr_bind, rmr, lmr, &*converted, RightsToV2(rights), DAT_VA_TYPE_VA, ep,
              cookie, flags, context);
  return dat1::WithoutArguments(code, {kLmrPosition, kVaTypePosition});
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return Post(&Dat2::dat_ep_post_send, ep, count, segments, cookie, flags);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return Post(&Dat2::dat_ep_post_recv, ep, count, segments, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
  return PostRdma(&Dat2::dat_ep_post_rdma_read, ep, count, segments, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
  return PostRdma(&Dat2::dat_ep_post_rdma_write, ep, count, segments, cookie, remote, flags);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  return Post(&Dat2::dat_srq_post_recv, srq, count, segments, cookie);
}

}  // namespace fauxband::v1
