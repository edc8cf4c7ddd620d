#include "emu/channel/destination.h"

namespace fauxband::emu {

absl::StatusOr<Destination> Destination::Create(const Device& device, const Endpoint& to) {
  return Create(device, device.PathTo(to.device), to.qp_number, to.qkey);
}

absl::StatusOr<Destination> Destination::Create(const Device& device, const ibv_ah_attr& path,
                                                uint32_t qp_number, uint32_t qkey) {
  Destination made(device);
  const auto create = [&path](ProtectionDomain& pd) { return AddressHandle::Create(pd, path); };
  FAUX_ASSIGN_OR_RETURN(made.handle_, device.Make<AddressHandle>(create));
  FAUX_RETURN_IF_ERROR(made.Modify(std::nullopt, qp_number, qkey));
  return made;
}

absl::StatusOr<Destination> Destination::ForGroup(const Device& device, const MulticastGroup& group,
                                                  uint32_t qkey) {
  if (!IsMulticastGid(group.gid)) return ErrnoError(EINVAL, "the GID is no multicast address");
  const ibv_ah_attr path = {
      .grh = {.dgid = group.gid,
              .sgid_index = device.adapter().port().ChooseGid(IsIpv4Gid(group.gid)),
              .hop_limit = 1},
      .dlid = group.lid,
      .is_global = 1,
      .port_num = 1};
  return Create(device, path, kMulticastQp, qkey);
}

absl::Status Destination::Modify(const std::optional<ibv_ah_attr>& path, uint32_t qp_number,
                                 uint32_t qkey) {
  if (qp_number > kMulticastQp) return ErrnoError(EINVAL, "qp %#x has over 24 bits", qp_number);
  if (path.has_value()) {
    FAUX_RETURN_IF_ERROR(device_.Locked([&] { return handle_->Modify(*path); }));
  }
  qp_number_ = qp_number;
  qkey_ = qkey;
  return absl::OkStatus();
}

Destination::Attributes Destination::Query() const {
  const ibv_ah_attr path = device_.Locked([this] { return handle_->path(); });
  return {path, device_.adapter().port(path.port_num).Gid(path.grh.sgid_index).value_or(ibv_gid{}),
          qp_number_, qkey_};
}

}  // namespace fauxband::emu
