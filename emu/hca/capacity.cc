#include "emu/hca/capacity.h"

#include <algorithm>
#include <bit>

#include "base/explain.h"
#include "emu/hca/quota.h"

namespace fauxband::emu {
namespace {

// A send WQE is made of whole blocks, and a completion takes one.
constexpr uint32_t kBlockSize = 64;
constexpr uint32_t kSegmentSize = 16;
constexpr uint32_t kInlineHeaderSize = 4;

uint32_t SendWqeSize(const Profile& profile, const ibv_qp_cap& capacity) {
  const uint32_t data =
      std::max(capacity.max_send_sge * kSegmentSize, capacity.max_inline_data + kInlineHeaderSize);
  return (profile.quirks.wqe_overhead + data + kBlockSize - 1) / kBlockSize * kBlockSize;
}

uint32_t PowerOfTwoFor(uint32_t value, uint32_t limit) {
  return value > 0 ? std::min(std::bit_ceil(value), limit) : 0;
}

uint64_t IfQueuesPin(const Profile& profile, uint64_t bytes) {
  return profile.quirks.queues_lock_memory ? bytes : 0;
}

}  // namespace

uint32_t DeepestSendQueue(const Profile& profile, const ibv_qp_cap& capacity) {
  const uint32_t blocks = profile.limits.max_qp_wr;
  return profile.quirks.wqe_overhead == 0 ? blocks
                                          : blocks / (SendWqeSize(profile, capacity) / kBlockSize);
}

absl::StatusOr<ibv_qp_cap> GrantCapacity(const Profile& profile, ibv_qp_type type,
                                         const ibv_qp_cap& asked) {
  const Limits& limits = profile.limits;
  const bool has_own_inline = type == IBV_QPT_UD && limits.max_inline_data_ud != 0;
  const uint32_t most_inline = has_own_inline ? limits.max_inline_data_ud : limits.max_inline_data;
  FAUX_RETURN_IF_ERROR(
      CheckAtMost("max_send_wr", asked.max_send_wr, "max_qp_wr", limits.max_qp_wr));
  FAUX_RETURN_IF_ERROR(
      CheckAtMost("max_recv_wr", asked.max_recv_wr, "max_qp_wr", limits.max_qp_wr));
  FAUX_RETURN_IF_ERROR(CheckAtMost("max_send_sge", asked.max_send_sge, "max_sge", limits.max_sge));
  FAUX_RETURN_IF_ERROR(CheckAtMost("max_recv_sge", asked.max_recv_sge, "max_sge", limits.max_sge));
  FAUX_RETURN_IF_ERROR(AsAnswerToProbe(
      CheckAtMost("the QP's max_inline_data", asked.max_inline_data,
                  has_own_inline ? "max_inline_data_ud" : "max_inline_data", most_inline)));
  const uint32_t deepest = DeepestSendQueue(profile, asked);
  if (asked.max_send_wr > deepest) {
    return ErrnoError(
        EINVAL,
        "max_send_wr is %d; with %d segments and %d inline bytes, this device has room for %d",
        asked.max_send_wr, asked.max_send_sge, asked.max_inline_data, deepest);
  }
  if (!profile.quirks.rounds_up_capacities) return asked;
  ibv_qp_cap granted = asked;
  granted.max_send_wr = PowerOfTwoFor(asked.max_send_wr, deepest);
  granted.max_recv_wr = PowerOfTwoFor(asked.max_recv_wr, limits.max_qp_wr);
  granted.max_recv_sge = PowerOfTwoFor(asked.max_recv_sge, limits.max_sge);
  if (profile.quirks.wqe_overhead != 0) {
    granted.max_inline_data = std::min(
        SendWqeSize(profile, asked) - profile.quirks.wqe_overhead - kInlineHeaderSize, most_inline);
  }
  return granted;
}

uint32_t GrantRingDepth(const Profile& profile, uint32_t asked, uint32_t limit) {
  return profile.quirks.rounds_up_capacities ? PowerOfTwoFor(asked + 1, limit + 1) - 1 : asked;
}

uint64_t BytesOfQp(const Profile& profile, const ibv_qp_cap& capacity) {
  return IfQueuesPin(profile, uint64_t{capacity.max_send_wr} * SendWqeSize(profile, capacity) +
                                  uint64_t{capacity.max_recv_wr} *
                                      std::bit_ceil(capacity.max_recv_sge) * kSegmentSize);
}

uint64_t BytesOfCq(const Profile& profile, uint32_t depth) {
  return IfQueuesPin(profile, (uint64_t{depth} + 1) * kBlockSize);
}

uint64_t BytesOfSrq(const Profile& profile, uint32_t depth, uint32_t segments) {
  return IfQueuesPin(profile, (uint64_t{depth} + 1) * std::bit_ceil(segments + 1) * kSegmentSize);
}

}  // namespace fauxband::emu
