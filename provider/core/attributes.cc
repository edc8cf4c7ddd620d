#include "provider/core/attributes.h"

#include <algorithm>
#include <cstdio>

#include "base/mtu.h"
#include "provider/core/backend.h"

namespace fauxband::provider {
namespace {

// An SRQ reserves CQ entries for the depth that it could be resized to.
constexpr DAT_COUNT kMaxSrqDepth = 16384;
// rdma_cm reads a depth of 255 as "the device's limit".
constexpr DAT_COUNT kMaxReadDepth = 254;

// IA-QUERY-3
constexpr DAT_COUNT kLowSoftAndHardWatermarks = 0x111;
constexpr DAT_COUNT kBothCounts = 0x11;

constexpr auto kCompletionFlags = static_cast<DAT_COMPLETION_FLAGS>(
    DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |
    DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG |
    DAT_COMPLETION_EVD_THRESHOLD_FLAG | DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG);

bool HasWindows(const ibv_device_attr& limits, unsigned kinds) {
  return limits.max_mw > 0 && (limits.device_cap_flags & kinds) != 0;
}

bool HasType1(const ibv_device_attr& limits) { return HasWindows(limits, IBV_DEVICE_MEM_WINDOW); }

// With type 2A a QP cannot be destroyed while a window is bound through it, and DAT needs that.
bool HasType2(const ibv_device_attr& limits) {
  return HasWindows(limits, IBV_DEVICE_MEM_WINDOW_TYPE_2B);
}

DAT_RMR_SCOPE ScopeOf(const ibv_device_attr& limits) {
  if (!HasType2(limits)) return DAT_RMR_SCOPE_PZ;
  return HasType1(limits) ? DAT_RMR_SCOPE_ANY : DAT_RMR_SCOPE_EP;
}

DAT_IA_ATTR DescribeIa(const transport::DeviceInfo& device, DAT_IA_ADDRESS_PTR address) {
  const ibv_device_attr& limits = device.limits;
  const DAT_COUNT segments = std::min(limits.max_sge, kMaxSegments);
  const bool has_srq = limits.max_srq > 0;
  DAT_IA_ATTR ia = {
      .hardware_version_major = limits.hw_ver,
      .ia_address_ptr = address,
      .max_eps = limits.max_qp,
      .max_dto_per_ep = std::min(limits.max_qp_wr, limits.max_cqe),
      .max_rdma_read_per_ep_in = std::min(limits.max_qp_rd_atom, kMaxReadDepth),
      .max_rdma_read_per_ep_out = std::min(limits.max_qp_init_rd_atom, kMaxReadDepth),
      .max_evds = limits.max_cq,
      .max_evd_qlen = limits.max_cqe,
      .max_iov_segments_per_dto = segments,
      .max_lmrs = limits.max_mr,
      .max_lmr_block_size = static_cast<uint32_t>(std::min<uint64_t>(limits.max_mr_size, ~0U)),
      .max_lmr_virtual_address = UINTPTR_MAX,
      .max_pzs = limits.max_pd,
      .max_message_size = device.port.max_msg_sz,
      .max_rdma_size = device.port.max_msg_sz,
      .max_rmrs = HasType1(limits) || HasType2(limits) ? limits.max_mw : 0,
      .max_rmr_target_address = UINTPTR_MAX,
      .max_srqs = limits.max_srq,
      .max_ep_per_srq = has_srq ? limits.max_qp : 0,
      .max_recv_per_srq = has_srq ? std::min({limits.max_srq_wr, limits.max_cqe, kMaxSrqDepth}) : 0,
      .max_iov_segments_per_rdma_read = std::clamp(limits.max_sge_rd, 1, std::max(segments, 1)),
      .max_iov_segments_per_rdma_write = segments,
      .max_rdma_read_in = limits.max_res_rd_atom,
      .max_rdma_read_out = static_cast<DAT_COUNT>(
          std::min<int64_t>(int64_t{limits.max_qp_init_rd_atom} * limits.max_qp, INT32_MAX)),
      .max_rdma_read_per_ep_in_guaranteed =
          Boolean(limits.max_res_rd_atom >= int64_t{limits.max_qp_rd_atom} * limits.max_qp),
      .max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
      .zb_supported = DAT_FALSE,
      .extension_supported = DAT_EXTENSION_IB,
      .extension_version = DAT_IB_EXTENSION_VERSION,
  };
  device.name.copy(ia.adapter_name, sizeof ia.adapter_name - 1);
  device.vendor.copy(ia.vendor_name, sizeof ia.vendor_name - 1);
  std::sscanf(limits.fw_ver, "%u.%u", &ia.firmware_version_major, &ia.firmware_version_minor);
  return ia;
}

DAT_PROVIDER_ATTR DescribeProvider(const transport::DeviceInfo& device,
                                   const DAT_PROVIDER_INFO& entry,
                                   std::vector<DAT_NAMED_ATTR>& named) {
  constexpr DAT_BOOLEAN y = DAT_TRUE;
  const bool has_srq = device.limits.max_srq > 0;
  DAT_PROVIDER_ATTR provider = {
      .provider_version_major = 2,
      // The registry finds its entry again from the version and the thread safety.
      .dapl_version_major = entry.dapl_version_major,
      .dapl_version_minor = entry.dapl_version_minor,
      .lmr_mem_types_supported =
          static_cast<DAT_MEM_TYPE>(DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL),
      .iov_ownership_on_return = DAT_IOV_CONSUMER,
      .dat_qos_supported = DAT_QOS_BEST_EFFORT,
      .completion_flags_supported = kCompletionFlags,
      .is_thread_safe = entry.is_thread_safe,
      .max_private_data_size =
          static_cast<DAT_COUNT>(std::min<size_t>(device.max_private_data, kMaxPrivateData)),
      .supports_multipath = DAT_FALSE,
      .ep_creator = DAT_PSP_CREATES_EP_IFASKED,
      .pz_support = DAT_PZ_UNIQUE,
      .optimal_buffer_alignment = 64,
      .evd_stream_merging_supported = {{y, y, y, y, y, y},
                                       {y, y, y, y, y, y},
                                       {y, y, y, y, y, y},
                                       {y, y, y, y, y, y},
                                       {y, y, y, y, y, y},
                                       {y, y, y, y, y, y}},
      .srq_supported = Boolean(has_srq),
      .srq_watermarks_supported = has_srq ? kLowSoftAndHardWatermarks : 0,
      .srq_ep_pz_difference_supported = DAT_FALSE,
      .srq_info_supported = has_srq ? kBothCounts : 0,
      .ep_recv_info_supported = kBothCounts,
      .lmr_sync_req = DAT_FALSE,
      .dto_async_return_guaranteed = DAT_FALSE,
      .rdma_write_for_rdma_read_req = Boolean(device.read_needs_remote_write),
      .rdma_read_lmr_rmr_context_exposure = Boolean(device.read_needs_remote_write),
      .rmr_scope_supported = ScopeOf(device.limits),
      .is_signal_safe = DAT_FALSE,
      .ha_supported = DAT_FALSE,
      .ha_loadbalancing = DAT_HA_LB_NONE,
      .num_provider_specific_attr = static_cast<DAT_COUNT>(named.size()),
      .provider_specific_attr = named.data(),
  };
  std::snprintf(provider.provider_name, sizeof provider.provider_name, "%s",
                LinkedBackend().provider_name);
  return provider;
}

// Leaves out the features that the device lacks, and does not list them as FALSE, because some
// programs check only that the name is there.
std::vector<DAT_NAMED_ATTR> NameFeatures(const transport::DeviceInfo& device, bool has_atomics,
                                         const std::string& mtu) {
  std::vector<DAT_NAMED_ATTR> named = {{"DAT_EXTENSION_INTERFACE", "TRUE"},
                                       {DAT_IB_ATTR_COUNTERS, "TRUE"},
                                       {"DAT_IB_TRANSPORT_MTU", mtu.c_str()}};
  const auto add_if = [&named](bool present, const char* name) {
    if (present) named.push_back({name, "TRUE"});
  };
  add_if(device.limits.max_qp_init_rd_atom > 0, "DAT_IB_RDMA_READ");
  add_if(device.has_immediate_data, DAT_IB_ATTR_IMMED_DATA);
  add_if(has_atomics, DAT_IB_ATTR_FETCH_AND_ADD);
  add_if(has_atomics, DAT_IB_ATTR_CMP_AND_SWAP);
  add_if(device.has_datagrams, DAT_IB_ATTR_UD);
  return named;
}

}  // namespace

Attributes::Attributes(const transport::DeviceInfo& device, const DAT_PROVIDER_INFO& entry)
    : has_atomics_(device.limits.atomic_cap != IBV_ATOMIC_NONE),
      address_(device.address.WithPort(0)),
      mtu_(std::to_string(MtuBytes(device.port.active_mtu))),
      named_(NameFeatures(device, has_atomics_, mtu_)),
      ia_(DescribeIa(device, address_.get())),
      provider_(DescribeProvider(device, entry, named_)) {}

}  // namespace fauxband::provider
