#include <bit>

#include "emu/channel/channel.h"

namespace fauxband::emu {

absl::StatusOr<DatagramChannel> DatagramChannel::Create(const Device& device,
                                                        const ChannelSpec& spec) {
  return Create(device, spec, std::nullopt);
}

absl::StatusOr<DatagramChannel> DatagramChannel::Create(const Device& device,
                                                        const ChannelSpec& spec,
                                                        std::optional<uint32_t> number) {
  DatagramChannel channel(device);
  FAUX_RETURN_IF_ERROR(channel.Allocate(IBV_QPT_UD, spec, number));
  for (const QpChange& step : DatagramStart(spec.qkey, spec.port, spec.pkey_index)) {
    FAUX_RETURN_IF_ERROR(channel.ModifyQp(step.attributes, step.mask));
  }
  return channel;
}

absl::StatusOr<std::vector<DatagramChannel>> DatagramChannel::CreateRange(
    const Device& device, const std::vector<ChannelSpec>& specs) {
  if (!std::has_single_bit(specs.size())) {
    return ErrnoError(EINVAL, "a range has a power of two of channels, not %d", specs.size());
  }
  const std::optional<uint32_t> base =
      device.Locked([&] { return device.adapter().qps().FindFree(specs.size()); });
  if (!base.has_value()) {
    return ErrnoError(ENOMEM, "no %d aligned QP numbers in a row are free", specs.size());
  }
  std::vector<DatagramChannel> range;
  for (const ChannelSpec& spec : specs) {
    FAUX_ASSIGN_OR_RETURN(DatagramChannel channel, Create(device, spec, *base + range.size()));
    range.push_back(std::move(channel));
  }
  return range;
}

absl::StatusOr<DatagramChannel> DatagramChannel::Clone(bool use_shared_receives) const {
  return Create(device(), SpecOfClone(use_shared_receives));
}

absl::Status DatagramChannel::Modify(const Changes& changes) {
  return Change(changes.depths,
                {{.qkey = changes.qkey.value_or(0)}, changes.qkey ? IBV_QP_QKEY : 0});
}

absl::Status DatagramChannel::Recover() const {
  return ModifyQp({.qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_SQE},
                  IBV_QP_STATE | IBV_QP_CUR_STATE);
}

absl::StatusOr<Destination> DatagramChannel::ReplyDestination(const ibv_wc& completion,
                                                              std::span<const std::byte> received,
                                                              uint32_t qkey) const {
  if (completion.status != IBV_WC_SUCCESS || completion.opcode != IBV_WC_RECV) {
    return ErrnoError(EINVAL, "only a successful receive has a sender to reply to");
  }
  std::optional<ibv_grh> header;
  if (received.size() >= sizeof(ibv_grh)) header = Load<ibv_grh>(received);
  FAUX_ASSIGN_OR_RETURN(const ibv_ah_attr path,
                        port().ReplyPath(completion, header ? &*header : nullptr));
  return Destination::Create(device(), path, completion.src_qp, qkey != 0 ? qkey : Query().qkey);
}

absl::Status DatagramChannel::Join(const MulticastGroup& group) const {
  return device().Locked(
      [&] { return device().adapter().multicast_groups().Attach(qp(), group.gid, group.lid); });
}

absl::Status DatagramChannel::Leave(const MulticastGroup& group) const {
  return device().Locked(
      [&] { return device().adapter().multicast_groups().Detach(qp(), group.gid); });
}

}  // namespace fauxband::emu
