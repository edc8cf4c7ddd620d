// The CQs of one IA.
//
// EVDs are queues in software, so any streams can share one and it can be resized. Behind them a
// few large CQs serve all QPs. Each queue reserves its depth in one of them, so none can overrun.

#pragma once

#include <array>
#include <list>
#include <memory>
#include <span>

#include "base/status.h"
#include "provider/core/provider.h"
#include "provider/transport/device.h"

namespace fauxband::provider {

class Evd;

class CompletionLanes {
  struct Lane;

 public:
  class Reservation {
   public:
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    transport::CompletionQueue* cq() const;

   private:
    friend class CompletionLanes;

    Reservation(CompletionLanes& lanes, Lane& lane, uint32_t entries);

    CompletionLanes& lanes_;
    Lane& lane_;
    uint32_t entries_;
  };

  explicit CompletionLanes(transport::Device& device) : device_(device) {}

  // A completion does not say whether its message was solicited; only a CQ's notification does.
  // So receives in solicited-wait mode name their EVD, and get a CQ that serves it alone.
  absl::StatusOr<std::unique_ptr<Reservation>> Reserve(uint32_t entries,
                                                       Evd* solicited_evd = nullptr);

  // Makes no more reservations in the present CQs, since one of them is unusable.
  void Retire();

  // `deliver` must neither make nor drop a reservation.
  template <typename Deliver>
  void Drain(Deliver deliver) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Arms the CQs, so that the next completion, or only the next error, wakes the service thread. If
  // this returns true the caller must drain again, because a completion that arrived just before
  // the arming raises no notification.
  bool Arm(bool for_any_completion);

 private:
  enum class Armed : uint8_t { kNo, kForErrors, kForAny };

  struct Lane {
    std::unique_ptr<transport::CompletionQueue> cq;
    Evd* solicited_evd;
    uint32_t capacity;
    uint32_t reserved = 0;
    Armed armed = Armed::kForErrors;
    bool retired = false;
  };

  static void NotifySolicited(const Lane& lane) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  transport::Device& device_;
  std::list<Lane> lanes_;
};

template <typename Deliver>
void CompletionLanes::Drain(Deliver deliver) {
  std::array<ibv_wc, 16> batch;
  const auto empty = [&](transport::CompletionQueue& cq)
                         ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
                           for (size_t count = batch.size(); count == batch.size();) {
                             count = cq.Poll(batch);
                             for (const ibv_wc& completion : std::span(batch).first(count))
                               deliver(completion);
                           }
                         };
  for (Lane& lane : lanes_) {
    empty(*lane.cq);
    if (lane.solicited_evd == nullptr || !lane.cq->TakeNotification()) continue;
    lane.cq->Arm(/*solicited_only=*/true);
    empty(*lane.cq);
    NotifySolicited(lane);
  }
}

}  // namespace fauxband::provider
