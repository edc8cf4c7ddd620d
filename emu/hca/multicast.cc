#include "emu/hca/multicast.h"

#include <algorithm>
#include <bit>

#include "emu/hca/adapter.h"
#include "emu/hca/node.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

absl::Status MulticastGroups::Attach(QueuePair& qp, const ibv_gid& group, uint16_t lid) {
  FAUX_RETURN_IF_ERROR(adapter_.Require(&Features::multicast, "multicast"));
  FAUX_RETURN_IF_ERROR(adapter_.Admit("ibv_attach_mcast", qp.number()));
  if (qp.type() != IBV_QPT_UD) return ErrnoError(EINVAL, "only a UD QP can join a group");
  if (!IsMulticastGid(group)) return ErrnoError(EINVAL, "the GID is no multicast address");
  if (!qp.port().is_ethernet() && (lid < kFirstMulticastLid || lid == 0xffff)) {
    return ErrnoError(EINVAL, "LID %#x is no multicast LID", lid);
  }
  const std::span<QueuePair* const> members = Members(group);
  if (std::ranges::count(members, &qp) > 0) return absl::OkStatus();

  const Limits& limits = adapter_.limits();
  if (members.empty() && groups_.size() >= limits.max_mcast_grp) {
    return LimitReached("max_mcast_grp", limits.max_mcast_grp);
  }
  if (members.size() >= limits.max_mcast_qp_attach) {
    return LimitReached("max_mcast_qp_attach", limits.max_mcast_qp_attach);
  }
  if (attachments_ >= limits.max_total_mcast_qp_attach) {
    return LimitReached("max_total_mcast_qp_attach", limits.max_total_mcast_qp_attach);
  }
  groups_[std::bit_cast<Key>(group)].push_back(&qp);
  ++attachments_;
  adapter_.node().UpdateMulticastInterest();
  return absl::OkStatus();
}

absl::Status MulticastGroups::Detach(QueuePair& qp, const ibv_gid& group) {
  const auto found = groups_.find(std::bit_cast<Key>(group));
  if (found == groups_.end() || std::erase(found->second, &qp) == 0) {
    return ErrnoError(EINVAL, "qp 0x%06x is not attached to that group", qp.number());
  }
  --attachments_;
  DropEmptyGroups();
  return absl::OkStatus();
}

void MulticastGroups::DetachAll(QueuePair& qp) {
  for (auto& [group, members] : groups_) attachments_ -= std::erase(members, &qp);
  DropEmptyGroups();
}

bool MulticastGroups::IsAttached(const QueuePair& qp) const {
  return std::ranges::any_of(
      groups_, [&qp](const auto& group) { return std::ranges::count(group.second, &qp) > 0; });
}

std::span<QueuePair* const> MulticastGroups::Members(const ibv_gid& group) const {
  const auto found = groups_.find(std::bit_cast<Key>(group));
  if (found == groups_.end()) return {};
  return found->second;
}

void MulticastGroups::DropEmptyGroups() {
  if (std::erase_if(groups_, [](const auto& group) { return group.second.empty(); }) > 0) {
    adapter_.node().UpdateMulticastInterest();
  }
}

}  // namespace fauxband::emu
