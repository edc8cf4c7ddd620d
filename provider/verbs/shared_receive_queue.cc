#include "provider/verbs/shared_receive_queue.h"

#include <algorithm>

#include "provider/verbs/errors.h"
#include "provider/verbs/post_receive.h"

namespace fauxband::verbs {

absl::StatusOr<std::unique_ptr<SharedReceiveQueue>> SharedReceiveQueue::Make(
    const Adapter& adapter, ibv_pd& pd, transport::Tag tag, uint32_t depth, uint32_t segments) {
  if (adapter.info.limits.max_srq == 0) {
    return ErrnoError(EOPNOTSUPP, "%s has no shared receive queues", adapter.info.name);
  }
  std::unique_ptr<SharedReceiveQueue> queue(new SharedReceiveQueue(adapter, tag));
  ibv_srq_init_attr attributes = {.srq_context = &queue->target_,
                                  .attr = {.max_wr = depth, .max_sge = std::max(segments, 1U)}};
  FAUX_ASSIGN_OR_RETURN(queue->srq_, Create<UniqueSrq>("create a shared receive queue", [&] {
                          return ibv_create_srq(&pd, &attributes);
                        }));
  return queue;
}

absl::Status SharedReceiveQueue::Post(const ibv_recv_wr& request) {
  const int error = PostReceiveTo(ibv_post_srq_recv, get(), request);
  return error == 0 ? absl::OkStatus() : CallError(error, "post to a shared receive queue");
}

absl::Status SharedReceiveQueue::Resize(uint32_t depth) {
  if ((adapter_.info.limits.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) == 0) {
    return ErrnoError(EOPNOTSUPP, "%s cannot resize a shared receive queue", adapter_.info.name);
  }
  ibv_srq_attr attributes = {.max_wr = depth};
  const int error = ErrnoFrom([&] { return ibv_modify_srq(get(), &attributes, IBV_SRQ_MAX_WR); });
  return error == 0 ? absl::OkStatus() : PinningError(error, "resize a shared receive queue");
}

}  // namespace fauxband::verbs
