#include "provider/core/completion_lanes.h"

#include <algorithm>

#include "provider/core/evd.h"

namespace fauxband::provider {
namespace {

// Each new CQ is as large as all the earlier ones together, which keeps the number to poll small.
constexpr uint64_t kFirstCapacity = 1024;

}  // namespace

CompletionLanes::Reservation::Reservation(CompletionLanes& lanes, Lane& lane, uint32_t entries)
    : lanes_(lanes), lane_(lane), entries_(entries) {
  lane_.reserved += entries_;
}

CompletionLanes::Reservation::~Reservation() {
  lane_.reserved -= entries_;
  // The first CQ is kept when it is unused. Otherwise a program that connects and disconnects one
  // endpoint in a loop would create a CQ each time.
  const bool stays = &lane_ == &lanes_.lanes_.front() && lane_.solicited_evd == nullptr;
  if (lane_.reserved > 0 || (stays && !lane_.retired)) return;
  lanes_.lanes_.remove_if([unused = &lane_](const Lane& lane) { return &lane == unused; });
}

transport::CompletionQueue* CompletionLanes::Reservation::cq() const { return lane_.cq.get(); }

absl::StatusOr<std::unique_ptr<CompletionLanes::Reservation>> CompletionLanes::Reserve(
    uint32_t entries, Evd* solicited_evd) {
  entries = std::max(entries, 1U);
  uint64_t total = 0;
  for (Lane& lane : lanes_) {
    if (lane.solicited_evd != solicited_evd || lane.retired) continue;
    if (lane.capacity - lane.reserved >= entries) {
      return std::unique_ptr<Reservation>(new Reservation(*this, lane, entries));
    }
    total += lane.capacity;
  }
  const uint64_t wanted = std::max({total, kFirstCapacity, uint64_t{entries}});
  const uint32_t capacity = std::min<uint64_t>(wanted, device_.info().limits.max_cqe);
  FAUX_ASSIGN_OR_RETURN(auto cq, device_.CreateCq(capacity));
  cq->Arm(/*solicited_only=*/true);
  Lane& lane = lanes_.emplace_back(Lane{std::move(cq), solicited_evd, capacity});
  return std::unique_ptr<Reservation>(new Reservation(*this, lane, entries));
}

void CompletionLanes::Retire() {
  for (Lane& lane : lanes_) lane.retired = true;
  lanes_.remove_if([](const Lane& lane) { return lane.reserved == 0; });
}

void CompletionLanes::NotifySolicited(const Lane& lane) { lane.solicited_evd->Notify(); }

bool CompletionLanes::Arm(bool for_any_completion) {
  const Armed wanted = for_any_completion ? Armed::kForAny : Armed::kForErrors;
  bool armed_any = false;
  for (Lane& lane : lanes_) {
    if (lane.solicited_evd != nullptr) continue;
    if (lane.cq->TakeNotification()) lane.armed = Armed::kNo;
    if (lane.armed >= wanted) continue;
    lane.cq->Arm(/*solicited_only=*/!for_any_completion);
    lane.armed = wanted;
    armed_any = true;
  }
  return armed_any;
}

}  // namespace fauxband::provider
