#include "emu/hca/completion_queue.h"

#include <algorithm>
#include <cassert>
#include <cstring>

#include "emu/hca/adapter.h"
#include "emu/hca/capacity.h"
#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

absl::StatusOr<int> GrantCqCapacity(const Adapter& adapter, int asked) {
  if (asked < 1) return ErrnoError(EINVAL, "a CQ needs at least one entry, not %d", asked);
  FAUX_RETURN_IF_ERROR(CheckAtMost("the CQ's size", asked, "max_cqe", adapter.limits().max_cqe));
  return GrantRingDepth(adapter.profile(), asked, adapter.limits().max_cqe);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CompletionQueue>> CompletionQueue::Create(Adapter& adapter,
                                                                         Spec spec) {
  FAUX_ASSIGN_OR_RETURN(spec.capacity, GrantCqCapacity(adapter, spec.capacity));
  FAUX_RETURN_IF_ERROR(adapter.Admit("ibv_create_cq"));
  FAUX_ASSIGN_OR_RETURN(Quota::Share quota, adapter.quotas().cq.Take());
  std::unique_ptr<CompletionQueue> cq(
      new CompletionQueue(adapter, std::move(spec), std::move(quota)));
  FAUX_RETURN_IF_ERROR(cq->locked_.Resize(BytesOfCq(adapter.profile(), cq->capacity())));
  return cq;
}

CompletionQueue::CompletionQueue(Adapter& adapter, Spec spec, Quota::Share quota)
    : adapter_(adapter),
      quota_(std::move(quota)),
      on_completion_(std::move(spec.on_completion)),
      on_event_(std::move(spec.on_event)),
      entries_(spec.capacity),
      timestamps_(spec.timestamps) {}

absl::StatusOr<int> CompletionQueue::Poll(std::span<ibv_wc> completions) {
  if (overrun_) return ErrnoError(EOVERFLOW, "the CQ overran its %d entries", capacity());
  const size_t count = std::min(completions.size(), entries_.size());
  for (ibv_wc& wc : completions.first(count)) {
    const Completion& entry = entries_.front();
    assert(entry.held_slots == nullptr || *entry.held_slots >= entry.slots);
    if (entry.held_slots != nullptr) *entry.held_slots -= entry.slots;
    wc = entry.wc;
    last_polled_time_ = entry.added;
    entries_.DropFront();
  }
  if (count > 0)
    adapter_.node().observers().Tell(&Observer::OnPolled, *this, completions.first(count));
  return static_cast<int>(count);
}

void CompletionQueue::Arm(bool solicited_only) {
  // Arming for solicited completions does not narrow an earlier arming for all.
  if (armed_ != Armed::kForAny) armed_ = solicited_only ? Armed::kForSolicited : Armed::kForAny;
}

absl::Status CompletionQueue::Resize(int capacity) {
  FAUX_RETURN_IF_ERROR(adapter_.Admit("ibv_resize_cq"));
  FAUX_RETURN_IF_ERROR(adapter_.Require(&Features::cq_resize, "CQ resizing"));
  FAUX_ASSIGN_OR_RETURN(capacity, GrantCqCapacity(adapter_, capacity));
  if (overrun_) return ErrnoError(EINVAL, "the CQ has overrun");
  if (capacity < size()) {
    return ErrnoError(EINVAL, "the CQ holds %d completions, more than %d", size(), capacity);
  }
  FAUX_RETURN_IF_ERROR(locked_.Resize(BytesOfCq(adapter_.profile(), capacity)));
  entries_.Resize(capacity);
  adapter_.node().observers().Tell(&Observer::OnResized, *this);
  return absl::OkStatus();
}

bool CompletionQueue::Add(bool solicited) {
  if (overrun_) return false;
  if (entries_.full()) {
    Overrun();
    return false;
  }
  Completion& entry = *entries_.Next();
  entries_.Grow();
  if (timestamps_) entry.added = adapter_.node().Now();
  const bool urgent = solicited || entry.wc.status != IBV_WC_SUCCESS;
  if (armed_ == Armed::kForAny || (armed_ == Armed::kForSolicited && urgent)) {
    armed_ = Armed::kNo;
    if (on_completion_) on_completion_();
  }
  return true;
}

void CompletionQueue::Overrun() {
  if (!std::exchange(overrun_, true) && on_event_) on_event_(IBV_EVENT_CQ_ERR);
}

void CompletionQueue::Purge(uint32_t qp_number) {
  entries_.EraseIf([qp_number](const Completion& entry) {
    if (entry.wc.qp_num != qp_number) return false;
    if (entry.held_slots != nullptr) *entry.held_slots -= entry.slots;
    return true;
  });
}

ibv_wc FailedCompletion(uint64_t wr_id, ibv_wc_status status, uint32_t qp_number) {
  ibv_wc wc;
  std::memset(&wc, 0x5a, sizeof wc);
  // No opcode, yet within the range of the type, so that reading it is not undefined in C++.
  wc.opcode = static_cast<ibv_wc_opcode>(0x5a);
  wc.wr_id = wr_id;
  wc.status = status;
  wc.qp_num = qp_number;
  wc.vendor_err = 0;
  return wc;
}

}  // namespace fauxband::emu
