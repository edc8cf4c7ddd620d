#include "emu/hca/adapter.h"

#include <endian.h>

#include <algorithm>
#include <climits>

#include "emu/hca/node.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

Adapter::Adapter(Node& node, PortId id)
    : node_(node),
      link_(node.link()),
      profile_(*node.topology().device(id).profile),
      id_(id),
      name_(node.topology().device(id).name),
      label_(node.topology().NameOfDevice(id)),
      quotas_{.pd = {"max_pd", limits().max_pd},
              .mr = {"max_mr", limits().max_mr},
              .mw = {"max_mw", limits().max_mw},
              .cq = {"max_cq", limits().max_cq},
              .qp = {"max_qp", limits().max_qp},
              .srq = {"max_srq", limits().max_srq},
              .ah = {"max_ah", limits().max_ah}},
      // Keys start apart, so that one sent to the wrong process or device does not work by luck.
      keys_(node, link_.ManagementQp(host()) - 1 + (index() << 11)),
      qps_(link_, host()),
      multicast_groups_(*this) {
  for (int number = 1; number <= std::ssize(node.topology().device(id).addresses); ++number) {
    ports_.emplace_back(node.topology(), PortAt(host(), index(), number));
  }
}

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
  ibv_device_attr attributes = {
      .node_guid = htobe64(guid()),
      .sys_image_guid = htobe64(guid()),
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
      .max_res_rd_atom =
          count(max.max_res_rd_atom != 0 ? max.max_res_rd_atom
                                         : uint64_t{max.max_qp_rd_atom} * max.max_qp),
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
      .phys_port_cnt = static_cast<uint8_t>(ports_.size()),
  };
  profile_.fw_ver.copy(attributes.fw_ver, sizeof attributes.fw_ver - 1);
  return attributes;
}

absl::Status Adapter::CheckPort(uint32_t number) const {
  if (number >= 1 && number <= ports_.size()) return absl::OkStatus();
  return ErrnoError(EINVAL, "there is no port %d; the device has only %s", number,
                    ports_.size() == 1 ? "port 1" : "ports 1 and 2");
}

absl::Status Adapter::CheckPath(const ibv_ah_attr& path) const {
  if (const absl::Status port = CheckPort(path.port_num); !port.ok()) {
    return ErrnoError(EINVAL, "the path's port_num is wrong: %s", port.message());
  }
  return ports_[path.port_num - 1].CheckPath(path);
}

absl::Status Adapter::Admit(const char* call, uint32_t qp) const {
  if (has_failed()) return ErrnoError(EIO, "%s has failed, by %s", label_, failure_);
  Interceptor* interceptor = node_.interceptor();
  return interceptor != nullptr ? interceptor->OnCall(call, id_, qp) : absl::OkStatus();
}

int Adapter::Subscribe(Subscriber subscriber) {
  subscribers_[next_subscription_] = std::move(subscriber);
  return next_subscription_++;
}

void Adapter::Announce(ibv_event_type event, uint8_t port_number) const {
  for (const auto& [subscription, subscriber] : subscribers_) subscriber(event, port_number);
}

void Adapter::SetPortUp(DevicePort& port, bool up) {
  if (up == port.is_up() || has_failed()) return;
  port.set_up(up);
  Announce(up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR, port.number());
}

void Adapter::Fail(const std::string& cause) {
  if (has_failed()) return;
  failure_ = cause;
  for (DevicePort& port : ports_) port.set_up(false);
  Announce(IBV_EVENT_DEVICE_FATAL, 0);
  for (QueuePair* qp : qps_.InOrder()) {
    if (qp->state() == IBV_QPS_RESET || qp->state() == IBV_QPS_ERR) continue;
    qp->Fail(IBV_EVENT_QP_FATAL, "its device has failed, by " + cause);
  }
}

void Adapter::Remove(const std::string& cause) {
  if (std::exchange(is_removed_, true)) return;
  ++removals_;
  failure_.clear();
  Fail(cause);
}

void Adapter::MoveGids(DevicePort& port, bool moved) {
  if (moved == port.has_moved_gids()) return;
  port.set_moved_gids(moved);
  if (!has_failed()) Announce(IBV_EVENT_GID_CHANGE, port.number());
}

void Adapter::Restart() {
  failure_.clear();
  is_removed_ = false;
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
