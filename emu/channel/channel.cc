#include "emu/channel/channel.h"

#include <algorithm>

namespace fauxband::emu {
namespace {

// Its own CQs are as large as a work queue can grow. Entries cost memory only once they are used.
absl::Status EnsureQueue(const Device& device, std::optional<Completions>& queue) {
  if (queue.has_value()) return absl::OkStatus();
  const Limits& limits = device.adapter().limits();
  const uint32_t wanted = std::max(limits.max_qp_wr, limits.max_srq_wr);
  FAUX_ASSIGN_OR_RETURN(queue, Completions::Create(device, std::min(wanted, limits.max_cqe)));
  return absl::OkStatus();
}

}  // namespace

absl::Status Channel::Allocate(ibv_qp_type type, const ChannelSpec& spec,
                               std::optional<uint32_t> number) {
  spec_ = spec;
  FAUX_RETURN_IF_ERROR(EnsureQueue(device_, spec_.sends));
  FAUX_RETURN_IF_ERROR(EnsureQueue(device_, spec_.receives));
  const auto create = [&](ProtectionDomain& pd) {
    return QueuePair::Create(
        pd, {.type = type,
             .send_cq = sends().queue_.get(),
             .receive_cq = receives().queue_.get(),
             .srq = spec.shared_receives ? spec.shared_receives->queue_.get() : nullptr,
             .capacity = {spec.send_depth, spec.receive_depth, spec.max_segments, spec.max_segments,
                          spec.max_inline_data},
             .signal_all = spec.signal_all,
             .on_event = events_.Recorder(),
             .number = number});
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): std::function frees the recorder.
  FAUX_ASSIGN_OR_RETURN(qp_, device_.Make<QueuePair>(create, spec_));
  return absl::OkStatus();
}

ChannelSpec Channel::SpecOfClone(bool use_shared_receives) const {
  const ibv_qp_attr now = Query();
  ChannelSpec spec = spec_;
  spec.send_depth = now.cap.max_send_wr;
  if (!spec.shared_receives.has_value()) spec.receive_depth = now.cap.max_recv_wr;
  if (!use_shared_receives) spec.shared_receives.reset();
  spec.pkey_index = now.pkey_index;
  spec.access = now.qp_access_flags;
  spec.qkey = now.qkey;
  return spec;
}

const DevicePort& Channel::port() const {
  return *device_.Locked([this] { return &qp_->port(); });
}

ibv_qp_attr Channel::Query() const {
  return device_.Locked([this] { return qp_->Query(); });
}

std::string Channel::failure() const {
  return device_.Locked([this] { return qp_->failure(); });
}

absl::Status Channel::Post(Work work) const {
  return device_.Locked([&] { return work.PostTo(*qp_); });
}

absl::Status Channel::PostReceive(Segments segments, uint64_t id) const {
  const ibv_recv_wr request = {
      .wr_id = id, .sg_list = segments.data(), .num_sge = static_cast<int>(segments.size())};
  return device_.Locked([&] { return qp_->PostReceive(request); });
}

absl::Status Channel::CheckClosed() const {
  if (!open_) return absl::OkStatus();
  return ErrnoError(EISCONN, "channel %#08x is connected; close it first", number());
}

absl::Status Channel::Flush() const {
  FAUX_RETURN_IF_ERROR(CheckClosed());
  return ModifyQp({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
}

absl::Status Channel::Free() {
  FAUX_RETURN_IF_ERROR(CheckClosed());
  qp_.reset();
  spec_ = {};
  return absl::OkStatus();
}

absl::Status Channel::ModifyQp(const ibv_qp_attr& attributes, int mask) const {
  return device_.Locked([&] { return qp_->Modify(attributes, mask); });
}

absl::Status Channel::Change(const Depths& depths, const QpChange& change) const {
  return device_.Locked([&]() -> absl::Status {
    const uint32_t send = depths.send.value_or(qp_->attributes().cap.max_send_wr);
    const uint32_t receive = depths.receive.value_or(qp_->attributes().cap.max_recv_wr);
    FAUX_RETURN_IF_ERROR(qp_->CheckResize(send, receive));
    if (change.mask != 0) FAUX_RETURN_IF_ERROR(qp_->Modify(change.attributes, change.mask));
    return depths.send || depths.receive ? qp_->Resize(send, receive) : absl::OkStatus();
  });
}

}  // namespace fauxband::emu
