#include "registry/dat1/structures.h"

#include <dat2/dat_ib_extensions.h>

#include <cstddef>
#include <cstring>

#include "registry/dat1/same.h"

namespace fauxband::dat1 {
namespace {

bool Fits(v1::DAT_VLEN length) { return length <= UINT32_MAX; }

#define FAUX_START_OF(object, member) offsetof(std::remove_cvref_t<decltype(object)>, member)
#define FAUX_END_OF(object, member) \
  (FAUX_START_OF(object, member) + sizeof(decltype((object).member)))

// Copies the members from `first` to `last`, which both versions must lay out alike.
#define FAUX_COPY_MEMBERS(to, from, first, last)                                       \
  CopyRun<FAUX_START_OF(to, first), FAUX_END_OF(to, last), FAUX_START_OF(from, first), \
          FAUX_END_OF(from, last)>(&(to), &(from))

template <size_t kToStart, size_t kToEnd, size_t kFromStart, size_t kFromEnd>
void CopyRun(void* to, const void* from) {
  static_assert(kToEnd - kToStart == kFromEnd - kFromStart);
  std::memcpy(static_cast<std::byte*>(to) + kToStart,
              static_cast<const std::byte*>(from) + kFromStart, kToEnd - kToStart);
}

// Converts in either direction. A length is truncated if the target's field is narrower.
template <typename To, typename From>
To ConvertEpAttr(const From& from) {
  To to = {};
  Copy(to.service_type, from.service_type);
  to.max_message_size = from.max_message_size;
  to.max_rdma_size = from.max_rdma_size;
  FAUX_COPY_MEMBERS(to, from, qos, ep_transport_specific_count);
  FAUX_COPY_MEMBERS(to, from, ep_transport_specific, ep_provider_specific);
  return to;
}

// Converts in either direction. The caller converts the endpoint's state.
template <typename To, typename From>
To ConvertEpParam(const From& from) {
  To to = {.ia_handle = from.ia_handle};
  FAUX_COPY_MEMBERS(to, from, local_ia_address_ptr, srq_handle);
  to.ep_attr = ConvertEpAttr<decltype(to.ep_attr)>(from.ep_attr);
  return to;
}

v1::DAT_DTO_COMPLETION_STATUS StatusToV1(DAT_DTO_COMPLETION_STATUS status) {
  return status == DAT_DTO_ERR_LOCAL_MM_ERROR ? v1::DAT_DTO_ERR_LOCAL_PROTECTION
                                              : Same<v1::DAT_DTO_COMPLETION_STATUS>(status);
}

// Moves the bits of `mask` from `first_moved` on up by `distance`, past those that 2.0 added.
std::optional<uint64_t> Spread(uint64_t mask, uint64_t all, uint64_t first_moved, int distance) {
  if ((mask & ~all) != 0) return std::nullopt;
  const uint64_t unmoved = first_moved - 1;
  return (mask & unmoved) | (mask & ~unmoved) << distance;
}

}  // namespace

std::optional<DAT_LMR_TRIPLET> ToV2(const v1::DAT_LMR_TRIPLET& triplet) {
  if (!Fits(triplet.segment_length)) return std::nullopt;
  return DAT_LMR_TRIPLET{.virtual_address = triplet.virtual_address,
                         .segment_length = static_cast<DAT_SEG_LENGTH>(triplet.segment_length),
                         .lmr_context = triplet.lmr_context};
}

std::optional<DAT_RMR_TRIPLET> ToV2(const v1::DAT_RMR_TRIPLET& triplet) {
  if (!Fits(triplet.segment_length)) return std::nullopt;
  return DAT_RMR_TRIPLET{.virtual_address = triplet.target_address,
                         .segment_length = static_cast<DAT_SEG_LENGTH>(triplet.segment_length),
                         .rmr_context = triplet.rmr_context};
}

std::optional<DAT_EP_ATTR> ToV2(const v1::DAT_EP_ATTR& attr) {
  if (!Fits(attr.max_message_size) || !Fits(attr.max_rdma_size)) return std::nullopt;
  return ConvertEpAttr<DAT_EP_ATTR>(attr);
}

std::optional<DAT_EP_PARAM> ToV2(const v1::DAT_EP_PARAM& param, DAT_EP_PARAM_MASK mask) {
  const v1::DAT_EP_ATTR& attr = param.ep_attr;
  if (((mask & DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE) != 0 && !Fits(attr.max_message_size)) ||
      ((mask & DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE) != 0 && !Fits(attr.max_rdma_size))) {
    return std::nullopt;
  }
  return ConvertEpParam<DAT_EP_PARAM>(param);
}

v1::DAT_EVENT ToV1(const DAT_EVENT& event) {
  v1::DAT_EVENT result = {.evd_handle = event.evd_handle};
  const auto number = Same<uint32_t>(event.event_number);
  // A 2.0 peer's immediate data completes a receive under a number of its own.
  if (number == DAT_DTO_COMPLETION_EVENT || number == DAT_IB_DTO_EVENT) {
    const DAT_DTO_COMPLETION_EVENT_DATA& data = event.event_data.dto_completion_event_data;
    result.event_number = v1::DAT_DTO_COMPLETION_EVENT;
    result.event_data.dto_completion_event_data = {
        .ep_handle = data.ep_handle,
        .user_cookie = Same<v1::DAT_DTO_COOKIE>(data.user_cookie),
        .status = StatusToV1(data.status),
        .transfered_length = data.transfered_length};
    return result;
  }
  // For the other events, 2.0 only appended fields, so 1.2's layout is a prefix of 2.0's.
  std::memcpy(&result.event_number, &number, sizeof number);
  std::memcpy(&result.event_data, &event.event_data, sizeof result.event_data);
  if (number == DAT_RMR_BIND_COMPLETION_EVENT) {
    result.event_data.rmr_completion_event_data.status =
        StatusToV1(event.event_data.rmr_completion_event_data.status);
  }
  return result;
}

v1::DAT_EP_STATE ToV1(DAT_EP_STATE state) {
  return state == DAT_EP_STATE_CONNECTED_SINGLE_PATH || state == DAT_EP_STATE_CONNECTED_MULTI_PATH
             ? v1::DAT_EP_STATE_CONNECTED
             : Same<v1::DAT_EP_STATE>(state);
}

v1::DAT_EP_PARAM ToV1(const DAT_EP_PARAM& param) {
  auto result = ConvertEpParam<v1::DAT_EP_PARAM>(param);
  result.ep_state = ToV1(param.ep_state);
  return result;
}

v1::DAT_LMR_PARAM ToV1(const DAT_LMR_PARAM& param) {
  v1::DAT_LMR_PARAM result = {};
  FAUX_COPY_MEMBERS(result, param, ia_handle, mem_priv);
  FAUX_COPY_MEMBERS(result, param, lmr_context, rmr_context);
  FAUX_COPY_MEMBERS(result, param, registered_size, registered_address);
  return result;
}

v1::DAT_RMR_PARAM ToV1(const DAT_RMR_PARAM& param) {
  return {.ia_handle = param.ia_handle,
          .pz_handle = param.pz_handle,
          .lmr_triplet = {.lmr_context = param.lmr_triplet.lmr_context,
                          .virtual_address = param.lmr_triplet.virtual_address,
                          .segment_length = param.lmr_triplet.segment_length},
          .mem_priv = Same<v1::DAT_MEM_PRIV_FLAGS>(param.mem_priv),
          .rmr_context = param.rmr_context};
}

v1::DAT_CNO_PARAM ToV1(const DAT_CNO_PARAM& param) {
  v1::DAT_CNO_PARAM result = {.ia_handle = param.ia_handle};
  // The reference provider gives the agent without setting the type.
  if (param.proxy_type != DAT_PROXY_TYPE_FD) Copy(result.agent, param.proxy.agent);
  return result;
}

v1::DAT_SRQ_PARAM ToV1(const DAT_SRQ_PARAM& param) {
  auto result = Same<v1::DAT_SRQ_PARAM>(param);
  result.srq_state = param.srq_state == DAT_SRQ_STATE_OPERATIONAL ? v1::DAT_SRQ_STATE_OPERATIONAL
                                                                  : v1::DAT_SRQ_STATE_ERROR;
  return result;
}

v1::DAT_IA_ATTR ToV1(const DAT_IA_ATTR& attr) {
  v1::DAT_IA_ATTR result = {.max_lmr_block_size = attr.max_lmr_block_size,
                            .max_lmr_virtual_address = attr.max_lmr_virtual_address,
                            .max_pzs = attr.max_pzs,
                            .max_message_size = attr.max_message_size,
                            .max_rdma_size = attr.max_rdma_size,
                            .max_rmrs = attr.max_rmrs,
                            .num_transport_attr = attr.num_transport_attr};
  FAUX_COPY_MEMBERS(result, attr, adapter_name, max_lmrs);
  FAUX_COPY_MEMBERS(result, attr, max_rmr_target_address, max_rdma_read_per_ep_out_guaranteed);
  FAUX_COPY_MEMBERS(result, attr, transport_attr, vendor_attr);
  return result;
}

void ToV1(const DAT_PROVIDER_ATTR& attr, v1::DAT_PROVIDER_ATTR& result) {
  FAUX_COPY_MEMBERS(result, attr, provider_name, rdma_write_for_rdma_read_req);
  result.num_provider_specific_attr = attr.num_provider_specific_attr;
  Copy(result.provider_specific_attr, attr.provider_specific_attr);
  result.dapl_version_major = 1;
  result.dapl_version_minor = 2;
  result.completion_flags_supported = static_cast<v1::DAT_COMPLETION_FLAGS>(
      attr.completion_flags_supported & ~DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG);
  result.pz_support =
      attr.pz_support == DAT_PZ_SHAREABLE ? v1::DAT_PZ_SHAREABLE : v1::DAT_PZ_UNIQUE;
}

std::optional<uint64_t> IaMaskToV2(uint64_t mask) {
  constexpr int kAdded = 3;
  return Spread(mask, DAT_IA_FIELD_ALL >> kAdded, DAT_IA_FIELD_IA_ZB_SUPPORTED, kAdded);
}

std::optional<uint64_t> ProviderMaskToV2(uint64_t mask) {
  constexpr int kAdded = 5;
  return Spread(mask, DAT_PROVIDER_FIELD_ALL >> kAdded,
                DAT_PROVIDER_FIELD_RDMA_READ_LMR_RMR_CONTEXT_EXPOSURE, kAdded);
}

std::optional<uint64_t> EpMaskToV2(uint64_t mask) {
  // 1.2 left a gap below the attributes' bits, so those have not moved.
  const std::optional<uint64_t> others =
      Spread(mask & ~DAT_EP_FIELD_EP_ATTR_ALL, DAT_EP_FIELD_SRQ_HANDLE - 1, DAT_EP_FIELD_COMM, 1);
  if (!others.has_value()) return std::nullopt;
  return *others | (mask & DAT_EP_FIELD_EP_ATTR_ALL);
}

std::optional<uint64_t> LmrMaskToV2(uint64_t mask) {
  return Spread(mask, v1::DAT_LMR_FIELD_ALL, DAT_LMR_FIELD_VA_TYPE, 1);
}

std::optional<uint64_t> RmrMaskToV2(uint64_t mask) {
  if ((mask & ~uint64_t{v1::DAT_RMR_FIELD_ALL}) != 0) return std::nullopt;
  return mask;
}

std::optional<uint64_t> CnoMaskToV2(uint64_t mask) {
  if ((mask & ~uint64_t{v1::DAT_CNO_FIELD_ALL}) != 0) return std::nullopt;
  // 2.0's values are not bits, and cannot be combined.
  return DAT_CNO_FIELD_ALL;
}

}  // namespace fauxband::dat1
