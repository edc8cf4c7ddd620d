// Posted receives: a QP's own, or shared between QPs.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "base/status.h"
#include "base/use.h"
#include "emu/hca/completion_queue.h"
#include "emu/hca/memory.h"
#include "emu/hca/work_queue.h"
#include "emu/profile/profile.h"

namespace fauxband::emu {

// A receive that has left its queue for an arriving message.
struct TakenReceive {
  uint64_t wr_id = 0;
  std::vector<ibv_sge> list;
};

class ReceiveQueue {
 public:
  ReceiveQueue(const Quirks& quirks, uint32_t depth, uint32_t max_segments)
      : queue_(depth, max_segments),
        max_segments_(max_segments),
        empty_segment_is_2_gib_(quirks.empty_segment_is_2_gib) {}

  uint32_t size() const { return queue_.size(); }
  // QP-6: of receives that have been taken, until their completions are polled.
  uint32_t& held_slots() { return held_slots_; }
  uint32_t depth() const { return queue_.depth(); }
  uint32_t max_segments() const { return max_segments_; }

  // Ignores `next`.
  absl::Status Post(const ibv_recv_wr& request);
  // False if there is none. Does not allocate if `receive` has capacity for max_segments().
  bool Take(TakenReceive& receive);
  absl::Status CheckResize(uint32_t depth) const;
  void Resize(uint32_t depth) { queue_.Resize(depth); }
  void Clear() { queue_.Clear(); }

 private:
  struct Entry {
    uint64_t wr_id;
    uint32_t segments;
  };

  WorkQueue<Entry> queue_;
  uint32_t max_segments_;
  uint32_t held_slots_ = 0;
  bool empty_segment_is_2_gib_;
};

// In use while a QP is attached.
class SharedReceiveQueue : public Usable {
 public:
  struct Spec {
    uint32_t depth;
    uint32_t max_segments;
    EventHandler on_event;
  };

  static absl::StatusOr<std::unique_ptr<SharedReceiveQueue>> Create(ProtectionDomain& pd,
                                                                    Spec spec);

  ~SharedReceiveQueue();

  ProtectionDomain& pd() const { return *pd_; }
  uint32_t size() const { return queue_.size(); }
  ibv_srq_attr attributes() const { return {queue_.depth(), queue_.max_segments(), limit_}; }

  absl::Status Post(const ibv_recv_wr& request);
  // `mask` holds IBV_SRQ_MAX_WR, IBV_SRQ_LIMIT or both. A failure changes nothing.
  absl::Status Modify(const ibv_srq_attr& attributes, int mask);

  // For faults: raises SRQ_ERR, after which it takes no posts and gives no receives.
  void Fail();

  // For QPs.
  bool Take(TakenReceive& receive);
  uint32_t& held_slots() { return queue_.held_slots(); }

 private:
  SharedReceiveQueue(ProtectionDomain& pd, Spec spec, Quota::Share quota);

  Use<ProtectionDomain> pd_;
  Quota::Share quota_;
  LockedMemory locked_{pd_->adapter()};
  EventHandler on_event_;
  ReceiveQueue queue_;
  // 0 when not armed.
  uint32_t limit_ = 0;
  bool failed_ = false;
};

// The scatter list of a work request, or `error` if it has more than `max_segments`.
absl::StatusOr<std::span<const ibv_sge>> CheckedList(const ibv_sge* list, int segments,
                                                     uint32_t max_segments, int error = EINVAL);

}  // namespace fauxband::emu
