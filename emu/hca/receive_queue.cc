#include "emu/hca/receive_queue.h"

#include "emu/hca/adapter.h"
#include "emu/hca/capacity.h"
#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

absl::StatusOr<uint32_t> GrantSrqDepth(const Adapter& adapter, uint32_t asked) {
  if (asked == 0) return ErrnoError(EINVAL, "an SRQ needs room for at least one receive");
  FAUX_RETURN_IF_ERROR(
      CheckAtMost("the SRQ's depth", asked, "max_srq_wr", adapter.limits().max_srq_wr));
  return GrantRingDepth(adapter.profile(), asked, adapter.limits().max_srq_wr);
}

}  // namespace

absl::StatusOr<std::span<const ibv_sge>> CheckedList(const ibv_sge* list, int segments,
                                                     uint32_t max_segments, int error) {
  if (segments < 0 || static_cast<uint32_t>(segments) > max_segments) {
    return ErrnoError(error, "the request has %d segments; its queue was made for %d", segments,
                      max_segments);
  }
  if (segments > 0 && list == nullptr) return ErrnoError(EINVAL, "sg_list is null");
  return std::span(list, segments);
}

absl::Status ReceiveQueue::Post(const ibv_recv_wr& request) {
  FAUX_ASSIGN_OR_RETURN(const auto list,
                        CheckedList(request.sg_list, request.num_sge, max_segments_));
  if (size() + held_slots_ >= depth()) {
    return ErrnoError(
        ENOMEM, "all %d receive slots are taken: %d posted, %d behind completions not yet polled",
        depth(), size(), held_slots_);
  }
  queue_.StoreList(size(), list);
  if (empty_segment_is_2_gib_) queue_.TakeEmptySegmentsFor2Gib(size(), list.size());
  queue_.Push({request.wr_id, static_cast<uint32_t>(list.size())});
  return absl::OkStatus();
}

bool ReceiveQueue::Take(TakenReceive& receive) {
  if (queue_.empty()) return false;
  const std::span<const ibv_sge> list = queue_.RoomAt(0).first(queue_[0].segments);
  receive.list.clear();
  for (const ibv_sge& segment : list) receive.list.push_back(segment);
  receive.wr_id = queue_.front().wr_id;
  queue_.DropFront();
  ++held_slots_;
  return true;
}

absl::Status ReceiveQueue::CheckResize(uint32_t depth) const {
  if (depth >= size()) return absl::OkStatus();
  return ErrnoError(EINVAL, "%d receives are posted, more than %d", size(), depth);
}

absl::StatusOr<std::unique_ptr<SharedReceiveQueue>> SharedReceiveQueue::Create(ProtectionDomain& pd,
                                                                               Spec spec) {
  Adapter& adapter = pd.adapter();
  FAUX_RETURN_IF_ERROR(adapter.Require(&Features::srq, "shared receive queues"));
  FAUX_ASSIGN_OR_RETURN(spec.depth, GrantSrqDepth(adapter, spec.depth));
  FAUX_RETURN_IF_ERROR(CheckAtMost("the SRQ's max_sge", spec.max_segments, "max_srq_sge",
                                   adapter.limits().max_srq_sge));
  FAUX_RETURN_IF_ERROR(adapter.Admit("ibv_create_srq"));
  FAUX_ASSIGN_OR_RETURN(Quota::Share quota, adapter.quotas().srq.Take());
  const uint64_t bytes = BytesOfSrq(adapter.profile(), spec.depth, spec.max_segments);
  std::unique_ptr<SharedReceiveQueue> srq(
      new SharedReceiveQueue(pd, std::move(spec), std::move(quota)));
  FAUX_RETURN_IF_ERROR(srq->locked_.Resize(bytes));
  return srq;
}

SharedReceiveQueue::SharedReceiveQueue(ProtectionDomain& pd, Spec spec, Quota::Share quota)
    : pd_(&pd),
      quota_(std::move(quota)),
      on_event_(std::move(spec.on_event)),
      queue_(pd.adapter().profile().quirks, spec.depth, std::max(spec.max_segments, 1U)) {}

SharedReceiveQueue::~SharedReceiveQueue() {
  pd_->adapter().node().observers().Tell(&Observer::OnSrqDestroy, *this);
}

[[gnu::flatten]] absl::Status SharedReceiveQueue::Post(const ibv_recv_wr& request) {
  FAUX_RETURN_IF_ERROR(pd_->adapter().Admit("ibv_post_srq_recv"));
  if (failed_) return ErrnoError(EINVAL, "the SRQ is in error");
  FAUX_RETURN_IF_ERROR(queue_.Post(request));
  pd_->adapter().node().observers().Tell(&Observer::OnSharedReceivePosted, *this, request);
  return absl::OkStatus();
}

void SharedReceiveQueue::Fail() {
  if (!std::exchange(failed_, true) && on_event_) on_event_(IBV_EVENT_SRQ_ERR);
}

absl::Status SharedReceiveQueue::Modify(const ibv_srq_attr& attributes, int mask) {
  FAUX_RETURN_IF_ERROR(pd_->adapter().Admit("ibv_modify_srq"));
  if ((mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) != 0) {
    return ErrnoError(EINVAL, "unknown bits in the SRQ attribute mask %#x", mask);
  }
  const bool resizes = (mask & IBV_SRQ_MAX_WR) != 0;
  uint32_t depth = resizes ? attributes.max_wr : queue_.depth();
  const uint32_t limit = (mask & IBV_SRQ_LIMIT) != 0 ? attributes.srq_limit : limit_;
  if (resizes) {
    FAUX_RETURN_IF_ERROR(pd_->adapter().Require(&Features::srq_resize, "SRQ resizing"));
    FAUX_ASSIGN_OR_RETURN(depth, GrantSrqDepth(pd_->adapter(), depth));
    FAUX_RETURN_IF_ERROR(queue_.CheckResize(depth));
  }
  FAUX_RETURN_IF_ERROR(CheckAtMost("srq_limit", limit, "the SRQ's depth", depth));
  FAUX_RETURN_IF_ERROR(
      locked_.Resize(BytesOfSrq(pd_->adapter().profile(), depth, queue_.max_segments())));
  if (resizes) queue_.Resize(depth);
  limit_ = limit;
  return absl::OkStatus();
}

bool SharedReceiveQueue::Take(TakenReceive& receive) {
  if (failed_) return false;
  if (!queue_.Take(receive)) return false;
  if (queue_.size() < limit_) {
    limit_ = 0;
    if (on_event_) on_event_(IBV_EVENT_SRQ_LIMIT_REACHED);
  }
  return true;
}

}  // namespace fauxband::emu
