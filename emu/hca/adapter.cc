#include "emu/hca/adapter.h"

#include <endian.h>

#include <algorithm>
#include <climits>

#include "emu/hca/node.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

Adapter::Adapter(Node& node, DeviceIndex index, int device_count, std::string name)
    : node_(node),
      host_(node.host()),
      profile_(node.profile()),
      index_(index),
      name_(std::move(name)),
      port_(profile_, index, device_count),
      quotas_{.pd = {"max_pd", limits().max_pd},
              .mr = {"max_mr", limits().max_mr},
              .mw = {"max_mw", limits().max_mw},
              .cq = {"max_cq", limits().max_cq},
              .qp = {"max_qp", limits().max_qp},
              .srq = {"max_srq", limits().max_srq},
              .ah = {"max_ah", limits().max_ah}},
      // Keys start apart, so that one sent to the wrong process or device does not work by luck.
      keys_(host_.member() << 15 | uint32_t{index} << 11),
      qps_(ManagementQp(host_.member()) + 1, (host_.member() + 1) * kQpBlockSize),
      address_handles_(1, UINT32_MAX),
      multicast_groups_(*this) {}

ibv_device_attr Adapter::attributes() const {
  const Features& has = profile_.features;
  const Limits& max = limits();
  const auto count = [](uint64_t limit, bool available = true) {
    return available ? static_cast<int>(std::min<uint64_t>(limit, INT_MAX)) : 0;
  };
  unsigned flags = IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
                   IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT |
                   IBV_DEVICE_SYS_IMAGE_GUID | IBV_DEVICE_RC_RNR_NAK_GEN;
  if (has.srq && has.srq_resize) flags |= IBV_DEVICE_SRQ_RESIZE;
  if (has.memory_windows) flags |= IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
  if (has.send_with_invalidate) flags |= IBV_DEVICE_MEM_MGT_EXTENSIONS;
  return {
      .fw_ver = "1.0.0",
      .node_guid = htobe64(GuidOf(index_)),
      .sys_image_guid = htobe64(GuidOf(index_)),
      .max_mr_size = max.max_mr_size,
      .page_size_cap = ~uint64_t{0xfff},
      .vendor_id = profile_.vendor_id,
      .vendor_part_id = profile_.vendor_part_id,
      .max_qp = count(max.max_qp),
      .max_qp_wr = count(max.max_qp_wr),
      .device_cap_flags = flags,
      .max_sge = count(max.max_sge),
      .max_sge_rd = count(max.max_sge_rd),
      .max_cq = count(max.max_cq),
      .max_cqe = count(max.max_cqe),
      .max_mr = count(max.max_mr),
      .max_pd = count(max.max_pd),
      .max_qp_rd_atom = count(max.max_qp_rd_atom),
      .max_res_rd_atom = count(uint64_t{max.max_qp_rd_atom} * max.max_qp),
      .max_qp_init_rd_atom = count(max.max_qp_init_rd_atom),
      .atomic_cap = has.atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
      .max_mw = count(max.max_mw, has.memory_windows),
      .max_mcast_grp = count(max.max_mcast_grp, has.multicast),
      .max_mcast_qp_attach = count(max.max_mcast_qp_attach, has.multicast),
      .max_total_mcast_qp_attach = count(max.max_total_mcast_qp_attach, has.multicast),
      .max_ah = count(max.max_ah, has.ud),
      .max_srq = count(max.max_srq, has.srq),
      .max_srq_wr = count(max.max_srq_wr, has.srq),
      .max_srq_sge = count(max.max_srq_sge, has.srq),
      .max_pkeys = static_cast<uint16_t>(max.pkey_tbl_len),
      .local_ca_ack_delay = 15,
      .phys_port_cnt = 1,
  };
}

absl::Status Adapter::Admit(const char* call, uint32_t qp) const {
  if (has_failed()) return ErrnoError(EIO, "%s has failed, by %s", name_, failure_);
  Interceptor* interceptor = node_.interceptor();
  return interceptor != nullptr ? interceptor->OnCall(call, index_, qp) : absl::OkStatus();
}

int Adapter::Subscribe(std::function<void(ibv_event_type)> handler) {
  subscribers_[next_subscription_] = std::move(handler);
  return next_subscription_++;
}

void Adapter::Announce(ibv_event_type event) const {
  for (const auto& [subscription, handler] : subscribers_) handler(event);
}

void Adapter::SetPortUp(bool up) {
  if (up == port_.is_up() || has_failed()) return;
  port_.set_up(up);
  Announce(up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
}

void Adapter::Fail(const std::string& cause) {
  if (has_failed()) return;
  failure_ = cause;
  port_.set_up(false);
  Announce(IBV_EVENT_DEVICE_FATAL);
  for (QueuePair* qp : qps_.InOrder()) {
    if (qp->state() == IBV_QPS_RESET || qp->state() == IBV_QPS_ERR) continue;
    qp->Fail(IBV_EVENT_QP_FATAL, "its device has failed, by " + cause);
  }
}

int Adapter::CountObjects() const {
  return quotas_.pd.users() + quotas_.mr.users() + quotas_.mw.users() + quotas_.cq.users() +
         quotas_.qp.users() + quotas_.srq.users() + quotas_.ah.users();
}

absl::Status Adapter::Require(bool Features::*feature, const char* what) const {
  if (profile_.features.*feature) return absl::OkStatus();
  return ErrnoError(EOPNOTSUPP, "the device's profile, %s, has no %s", profile_.name, what);
}

}  // namespace fauxband::emu
