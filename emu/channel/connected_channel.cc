#include <algorithm>

#include "emu/channel/channel.h"

namespace fauxband::emu {
namespace {

// What can change in RTS. The rest needs a drained send queue.
constexpr int kChangeableWhileSending = IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER;

QpChange AsQpChange(const ConnectedChannel::Changes& changes) {
  QpChange change = {};
  const auto set = [&change](int bit, auto field, const auto& value) {
    if (!value.has_value()) return;
    change.attributes.*field = *value;
    change.mask |= bit;
  };
  set(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags, changes.access);
  set(IBV_QP_MIN_RNR_TIMER, &ibv_qp_attr::min_rnr_timer, changes.min_rnr_timer);
  set(IBV_QP_AV, &ibv_qp_attr::ah_attr, changes.path);
  set(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout, changes.timeout);
  set(IBV_QP_RETRY_CNT, &ibv_qp_attr::retry_cnt, changes.retry_count);
  set(IBV_QP_RNR_RETRY, &ibv_qp_attr::rnr_retry, changes.rnr_retry);
  set(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic, changes.reads_out);
  set(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic, changes.reads_in);
  return change;
}

uint8_t AsDepth(uint32_t limit) { return std::min<uint32_t>(limit, UINT8_MAX); }

}  // namespace

absl::StatusOr<ConnectedChannel> ConnectedChannel::Create(const Device& device,
                                                          const ChannelSpec& spec,
                                                          ibv_qp_type type) {
  if (type != IBV_QPT_RC && type != IBV_QPT_UC) {
    return ErrnoError(EINVAL, "a connected channel is RC or UC, not of type %d", type);
  }
  ConnectedChannel channel(device);
  FAUX_RETURN_IF_ERROR(channel.Allocate(type, spec));
  QpChange init = ReliableInit(spec.access, spec.port);
  init.attributes.pkey_index = spec.pkey_index;
  FAUX_RETURN_IF_ERROR(channel.ModifyQp(init.attributes, init.mask));
  return channel;
}

absl::StatusOr<ConnectedChannel> ConnectedChannel::Clone(bool use_shared_receives) const {
  return Create(device(), SpecOfClone(use_shared_receives), qp().type());
}

// Checks both steps before either is taken.
absl::StatusOr<std::array<QpChange, 2>> ConnectedChannel::StepsTo(const Endpoint& peer,
                                                                  const LinkSpec& link) const {
  FAUX_RETURN_IF_ERROR(CheckClosed());
  Adapter& adapter = device().adapter();
  ibv_qp_attr attributes = {
      .qp_state = IBV_QPS_RTR,
      .path_mtu = link.mtu.value_or(port().mtu()),
      .rq_psn = link.psn,
      .sq_psn = link.psn,
      .dest_qp_num = peer.qp_number,
      .ah_attr = port().PathTo(peer.device),
      .max_rd_atomic = link.reads_out.value_or(AsDepth(adapter.limits().max_qp_init_rd_atom)),
      .max_dest_rd_atomic = link.reads_in.value_or(AsDepth(adapter.limits().max_qp_rd_atom)),
      .min_rnr_timer = link.min_rnr_timer,
      .timeout = link.timeout,
      .retry_cnt = link.retry_count,
      .rnr_retry = link.rnr_retry};
  QpChange receive = {attributes,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN};
  attributes.qp_state = IBV_QPS_RTS;
  QpChange send = {attributes, IBV_QP_STATE | IBV_QP_SQ_PSN};
  if (qp().type() == IBV_QPT_RC) {
    receive.mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    send.mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  }
  FAUX_RETURN_IF_ERROR(CheckTransition(qp().type(), state(), IBV_QPS_RTR, receive.mask));
  FAUX_RETURN_IF_ERROR(CheckAttributes(adapter, attributes, receive.mask | send.mask));
  return std::array{receive, send};
}

absl::Status ConnectedChannel::ConnectTo(const Endpoint& peer, const LinkSpec& link) {
  FAUX_ASSIGN_OR_RETURN(const auto steps, StepsTo(peer, link));
  for (const QpChange& step : steps) FAUX_RETURN_IF_ERROR(ModifyQp(step.attributes, step.mask));
  set_open(true);
  return absl::OkStatus();
}

absl::Status ConnectedChannel::Connect(ConnectedChannel& peer, const LinkSpec& link) {
  if (&peer == this) return ConnectTo(endpoint(), link);
  if (peer.qp().type() != qp().type()) return ErrnoError(EINVAL, "one is RC and the other UC");
  FAUX_RETURN_IF_ERROR(peer.StepsTo(endpoint(), link).status());
  FAUX_RETURN_IF_ERROR(ConnectTo(peer.endpoint(), link));
  return peer.ConnectTo(endpoint(), link);
}

absl::Status ConnectedChannel::Close() {
  set_open(false);
  return Flush();
}

absl::Status ConnectedChannel::Modify(const Changes& changes) {
  const QpChange change = AsQpChange(changes);
  if (state() != IBV_QPS_RTS || (change.mask & ~kChangeableWhileSending) == 0) {
    return Change(changes.depths, change);
  }
  FAUX_RETURN_IF_ERROR(CheckAttributes(device().adapter(), change.attributes, change.mask));
  FAUX_RETURN_IF_ERROR(ModifyQp({.qp_state = IBV_QPS_SQD}, IBV_QP_STATE));
  absl::Status status = WaitUntil(device().emulator(), [this] { return Query().sq_draining == 0; });
  if (state() == IBV_QPS_ERR) {
    return ErrnoError(EINVAL, "the channel failed while it was draining: %s", failure());
  }
  if (status.ok()) status = Change(changes.depths, change);
  status.Update(ModifyQp({.qp_state = IBV_QPS_RTS}, IBV_QP_STATE));
  return status;
}

}  // namespace fauxband::emu
