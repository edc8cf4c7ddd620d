// The ibv_wr_* interface. It builds ordinary work requests, which are posted all or none.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "base/status.h"
#include "dropin/common/locks.h"

namespace fauxband::dropin {

class Qp;

class SendBatch {
 public:
  // EOPNOTSUPP for an operation that the QP could not do.
  static absl::Status CheckOperations(const Qp& qp, const ibv_qp_init_attr_ex& attributes);
  // Also fills in the wr_* calls of `qp`.
  SendBatch(Qp& qp, uint64_t operations);

 private:
  // For the calls that the program makes after ibv_wr_start.
  static SendBatch& Of(ibv_qp_ex* qp) ABSL_ASSERT_EXCLUSIVE_LOCK(Of(qp).mutex_);
  void AddCalls();
  void Start() ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex_);
  ibv_send_wr& Add(ibv_wr_opcode opcode) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  ibv_send_wr& AddRdma(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  ibv_send_wr& Last() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetList(std::span<const ibv_sge> list) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SetInline(std::span<const ibv_data_buf> buffers) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Post() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Qp& qp_;
  const uint64_t operations_;
  const ibv_qp_cap capacity_;

  // Held from ibv_wr_start to ibv_wr_complete or ibv_wr_abort.
  Mutex mutex_ ABSL_ACQUIRED_BEFORE(kEmulatorLock);
  // These grow to the largest batch, and may move until it is posted. Meanwhile a request's
  // `sg_list` is unset, and the address of inline data is an offset.
  std::vector<ibv_send_wr> requests_ ABSL_GUARDED_BY(mutex_);
  std::vector<ibv_sge> segments_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::byte> inline_data_ ABSL_GUARDED_BY(mutex_);
  // The first mistake, which ibv_wr_complete reports.
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  // Takes the settings that come before any request.
  ibv_send_wr nowhere_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace fauxband::dropin
