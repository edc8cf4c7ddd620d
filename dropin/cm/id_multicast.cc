// An id's multicast groups.

#include <algorithm>

#include "dropin/cm/addresses.h"
#include "dropin/cm/id.h"

namespace fauxband::dropin {

absl::Status Id::Join(const sockaddr* address, bool send_only, void* user_context) {
  FAUX_ASSIGN_OR_RETURN(const SocketAddress group, FromProgram(address));
  if (!IsMulticast(group)) return ErrnoError(EINVAL, "%s is no multicast group", group.ToString());
  {
    const EmulatorLock lock(emulator_);
    if (local_port_ == emu::kNoPort || qp_type != IBV_QPT_UD) {
      return ErrnoError(EINVAL, "only a datagram id that is bound to a device can join a group");
    }
    FAUX_RETURN_IF_ERROR(adapter().Require(&emu::Features::multicast, "multicast"));
    const ibv_ah_attr path =
        PathToGroup(group, address->sa_family == AF_IB, device_port().PathTo(local_port_));
    groups_.push_back({group, path, send_only});
    Queue(RDMA_CM_EVENT_MULTICAST_JOIN).param.ud = {.private_data = user_context,
                                                    .ah_attr = path,
                                                    .qp_num = emu::kMulticastQp,
                                                    .qkey = RDMA_UDP_QKEY};
  }
  return Complete();
}

absl::Status Id::AttachToGroup(const ibv_ah_attr& path) {
  FAUX_ASSIGN_OR_RETURN(const Qp* own_qp, FindQp());
  const EmulatorLock lock(emulator_);
  const bool receives = std::ranges::any_of(groups_, [&](const Membership& group) {
    return !group.send_only && emu::SameGid(group.path.grh.dgid, path.grh.dgid);
  });
  if (own_qp == nullptr || !receives) return absl::OkStatus();
  return adapter().multicast_groups().Attach(own_qp->emulated(), path.grh.dgid, path.dlid);
}

absl::Status Id::Leave(const sockaddr* address) {
  FAUX_ASSIGN_OR_RETURN(const SocketAddress wanted, FromProgram(address));
  const Qp* const own_qp = FindQp().value_or(nullptr);
  const EmulatorLock lock(emulator_);
  const auto group = std::ranges::find_if(
      groups_, [&](const Membership& joined) { return joined.address.SameHost(wanted); });
  if (group == groups_.end()) {
    return ErrnoError(EADDRNOTAVAIL, "the id has not joined %s", wanted.ToString());
  }
  const ibv_gid gid = group->path.grh.dgid;
  groups_.erase(group);
  for (QueuedCmEvent& queued : channel_->events().Extract(this)) {
    const bool is_its_join = queued.event->event == RDMA_CM_EVENT_MULTICAST_JOIN &&
                             emu::SameGid(queued.event->param.ud.ah_attr.grh.dgid, gid);
    if (!is_its_join) channel_->events().Push(this, std::move(queued));
  }
  // It is not attached if it only sends, or if the program has not got the join's event.
  if (own_qp != nullptr) adapter().multicast_groups().Detach(own_qp->emulated(), gid).IgnoreError();
  return absl::OkStatus();
}

}  // namespace fauxband::dropin
