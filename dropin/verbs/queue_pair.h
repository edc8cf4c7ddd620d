#pragma once

#include <memory>

#include "dropin/verbs/memory.h"
#include "dropin/verbs/send_batch.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::dropin {

// Newer headers end an ibv_qp_ex with these two calls, which ours may lack.
template <typename Base>
struct WithAtomicWrite : Base {
  void (*wr_atomic_write)(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, const void* word);
};
template <typename Base>
  requires requires(Base qp) { qp.wr_atomic_write; }
struct WithAtomicWrite<Base> : Base {};

template <typename Base>
struct WithFlush : Base {
  void (*wr_flush)(ibv_qp_ex* qp, uint32_t rkey, uint64_t address, size_t length, uint8_t type,
                   uint8_t level);
};
template <typename Base>
  requires requires(Base qp) { qp.wr_flush; }
struct WithFlush<Base> : Base {};

using NewestQpEx = WithFlush<WithAtomicWrite<ibv_qp_ex>>;

// Every QP has room to be an extended one, whose first member is the ibv_qp.
class Qp final : public Object, public NewestQpEx {
 public:
  static constexpr Kind kKind = Kind::kQp;

  // Unchecked, for the data path.
  static Qp& From(ibv_qp_ex* qp) { return *static_cast<Qp*>(qp); }
  static Qp& From(ibv_qp* qp) { return From(reinterpret_cast<ibv_qp_ex*>(qp)); }

  explicit Qp(Context& owner) : Object(kKind, owner), WithFlush() { qp_base.context = owner.abi(); }
  absl::Status Init(Pd& domain, emu::QueuePair::Spec spec, const ibv_qp_init_attr_ex& attributes)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  ibv_qp* abi() { return &qp_base; }
  emu::QueuePair& emulated() const { return *qp_; }
  // Null unless the QP was made with send_ops_flags.
  SendBatch* batch() const { return batch_.get(); }

  absl::Status Modify(const ibv_qp_attr& attributes, int mask)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void Query(ibv_qp_attr& attributes, ibv_qp_init_attr& initial)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

 private:
  absl::Status CheckUnused() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  void DropQueuedEvents() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    owner().DropEventsOf(*this);
  }

  std::unique_ptr<emu::QueuePair> qp_;
  std::unique_ptr<SendBatch> batch_;
  bool signal_all_ = false;
};

// Leaves the capacities that the QP got in `attributes`.
absl::StatusOr<Qp*> CreateQp(ibv_qp_init_attr_ex& attributes);
ibv_qp_init_attr_ex Extended(const ibv_qp_init_attr& attributes, ibv_pd* pd);

}  // namespace fauxband::dropin
