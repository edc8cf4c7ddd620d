// A shared receive queue. Its counts and its watermark are kept here and not asked of the adapter,
// because few adapters can report them.

#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/ring.h"
#include "provider/core/dispatcher.h"
#include "provider/core/object.h"
#include "provider/core/pz.h"

namespace fauxband::provider {

// In use while an endpoint is attached.
class Srq final : public Object, private Client {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_SRQ;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE_SRQ;

  static DAT_RETURN Create(Ia& ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attributes,
                           DAT_SRQ_HANDLE* result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Srq(Ia& ia, Pz& pz, const DAT_SRQ_ATTR& attributes);

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Resize(DAT_COUNT depth);
  DAT_RETURN SetLowWatermark(DAT_COUNT mark) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Post(DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const Pz* pz() const { return pz_.get(); }
  transport::SharedReceiveQueue* queue() const { return queue_.get(); }
  // Reserves CQ entries for all of the SRQ's buffers. Endpoints whose receives complete into the
  // same CQ share one reservation.
  absl::StatusOr<std::shared_ptr<CompletionLanes::Reservation>> Reserve(Evd* solicited_evd);

 private:
  DAT_COUNT available() const { return cookies_.size() - free_slots_.size(); }
  DAT_COUNT outstanding() const { return available() + unreaped_.use_count() - 1; }
  bool can_resize() const;
  DAT_COUNT FirstAdapterDepth(DAT_COUNT asked) const;
  void AddSlots(DAT_COUNT depth);
  absl::Status PostToAdapter(uint32_t slot, std::span<ibv_sge> list);
  void PostOldestOfBacklog() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Fail() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void CheckWatermark() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnCompletion(const ibv_wc& completion, uint32_t slot) override
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void OnEvent(transport::Event& event) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const Use<Pz> pz_;
  Dispatcher::Subscription subscription_;
  std::unique_ptr<transport::SharedReceiveQueue> queue_;
  DAT_COUNT adapter_depth_;
  DAT_COUNT depth_;
  const DAT_COUNT max_segments_;
  DAT_SRQ_STATE state_ = DAT_SRQ_STATE_OPERATIONAL;

  // Buffers complete in any order, so each work request names the slot of its cookie.
  std::vector<DAT_DTO_COOKIE> cookies_;
  std::vector<uint32_t> free_slots_;
  // The buffers that an adapter which cannot resize has no room for, by slot. Each completion lets
  // one in, so completions are watched while there are any.
  Ring<uint32_t> backlog_;
  std::vector<ibv_sge> backlog_lists_;
  std::vector<uint8_t> backlog_counts_;
  Use<Usable> backlog_watch_;
  // Each queued completion event holds a copy, so the use count tells how many the consumer has not
  // dequeued yet.
  const std::shared_ptr<void> unreaped_ = std::make_shared<char>();

  DAT_COUNT low_watermark_ = DAT_SRQ_LW_DEFAULT;
  // Held while the watermark is armed.
  Use<Usable> watch_;
  std::map<Evd*, std::weak_ptr<CompletionLanes::Reservation>> reservations_;
};

}  // namespace fauxband::provider
