#pragma once

#include <memory>

#include "dropin/verbs/memory.h"
#include "emu/hca/receive_queue.h"

namespace fauxband::dropin {

class Srq final : public Object, public ibv_srq {
 public:
  static constexpr Kind kKind = Kind::kSrq;

  explicit Srq(Context& owner) : Object(kKind, owner), ibv_srq{.context = owner.abi()} {}
  absl::Status Init(Pd& domain, void* user_context, const ibv_srq_attr& attributes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  ibv_srq* abi() { return this; }
  emu::SharedReceiveQueue& emulated() const { return *srq_; }

 private:
  absl::Status CheckUnused() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return emu::CheckUnused(*srq_, "SRQ");
  }
  void DropQueuedEvents() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    owner().DropEventsOf(*this);
  }

  std::unique_ptr<emu::SharedReceiveQueue> srq_;
};

// Leaves the sizes that the SRQ got in `granted`.
absl::StatusOr<ibv_srq*> CreateSrq(const ibv_srq_init_attr_ex& attributes, ibv_srq_attr& granted);
ibv_srq_init_attr_ex Extended(const ibv_srq_init_attr& attributes, ibv_pd* pd);

}  // namespace fauxband::dropin
