// The ibv_wr_* interface. It builds ordinary work requests, which are posted all or none.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/status.h"

namespace fauxband::dropin {

class Qp;

class SendBatch {
 public:
  // Also fills in the wr_* calls of `qp`. EOPNOTSUPP for an operation that the QP cannot do.
  static absl::StatusOr<std::unique_ptr<SendBatch>> Create(Qp& qp,
                                                           const ibv_qp_init_attr_ex& attributes);

 private:
  SendBatch(Qp& qp, const ibv_qp_init_attr_ex& attributes);

  static SendBatch& Of(ibv_qp_ex* qp);
  void AddCalls();
  void Start();
  ibv_send_wr& Add(ibv_wr_opcode opcode);
  ibv_send_wr& AddRdma(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address);
  ibv_send_wr& Last();
  void SetList(std::span<const ibv_sge> list);
  void SetInline(std::span<const ibv_data_buf> buffers);
  absl::Status Post();

  Qp& qp_;
  const uint64_t operations_;
  const ibv_qp_cap capacity_;

  // Held from ibv_wr_start to ibv_wr_complete or ibv_wr_abort. It guards the rest.
  std::mutex mutex_;
  // These grow to the largest batch, and may move until it is posted. Meanwhile a request's
  // `sg_list` is unset, and the address of inline data is an offset.
  std::vector<ibv_send_wr> requests_;
  std::vector<ibv_sge> segments_;
  std::vector<std::byte> inline_data_;
  // The first mistake, which ibv_wr_complete reports.
  absl::Status status_;
  // Takes the settings that come before any request.
  ibv_send_wr nowhere_ = {};
};

}  // namespace fauxband::dropin
