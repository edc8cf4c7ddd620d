#include "dropin/verbs/send_batch.h"

#include <bit>

#include "base/newer_verbs.h"
#include "dropin/verbs/queue_pair.h"

namespace fauxband::dropin {
namespace {

// The older IBV_QP_EX_WITH_* flags are the bits with their opcodes' numbers.
uint64_t FlagFor(ibv_wr_opcode opcode) {
  if (opcode == kWrFlush) return kQpWithFlush;
  return opcode == kWrAtomicWrite ? kQpWithAtomicWrite : uint64_t{1} << opcode;
}

uint64_t OperationsOf(ibv_qp_type type, const emu::Features& has) {
  constexpr uint64_t kImmediate = IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  if (type != IBV_QPT_UD) {
    operations |= IBV_QP_EX_WITH_RDMA_WRITE | kImmediate | IBV_QP_EX_WITH_LOCAL_INV;
    if (has.memory_windows) operations |= IBV_QP_EX_WITH_BIND_MW;
  }
  if (type == IBV_QPT_RC) {
    operations |= IBV_QP_EX_WITH_RDMA_READ;
    if (has.send_with_invalidate) operations |= IBV_QP_EX_WITH_SEND_WITH_INV;
    if (has.atomic_write) operations |= kQpWithAtomicWrite;
    if (has.flush) operations |= kQpWithFlush;
    if (has.atomics) {
      operations |= IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
    }
  }
  return has.immediate_data ? operations : operations & ~kImmediate;
}

}  // namespace

absl::Status SendBatch::CheckOperations(const Qp& qp, const ibv_qp_init_attr_ex& attributes) {
  const uint64_t available =
      OperationsOf(attributes.qp_type, qp.owner().adapter().profile().features);
  if (const uint64_t missing = attributes.send_ops_flags & ~available; missing != 0) {
    return ErrnoError(EOPNOTSUPP, "on this device, this type of QP lacks send_ops_flags %#x",
                      missing);
  }
  return absl::OkStatus();
}

SendBatch::SendBatch(Qp& qp, uint64_t operations)
    : qp_(qp), operations_(operations), capacity_(qp.emulated().attributes().cap) {
  AddCalls();
}

SendBatch& SendBatch::Of(ibv_qp_ex* qp) { return *Qp::From(qp).batch(); }

void SendBatch::AddCalls() {
  using Q = ibv_qp_ex*;
  qp_.wr_start = [](Q qp) ABSL_EXCLUSIVE_LOCK_FUNCTION(Qp::From(qp).batch()->mutex_) {
    Qp::From(qp).batch()->Start();
  };
  qp_.wr_abort = [](Q qp) { Of(qp).mutex_.unlock(); };
  qp_.wr_complete = [](Q qp) {
    const MutexLock lock(Of(qp).mutex_, std::adopt_lock);
    return ReturnErrno("ibv_wr_complete", [&] { return Of(qp).Post(); });
  };

  qp_.wr_send = [](Q qp) { Of(qp).Add(IBV_WR_SEND); };
  qp_.wr_send_imm = [](Q qp, __be32 data) { Of(qp).Add(IBV_WR_SEND_WITH_IMM).imm_data = data; };
  qp_.wr_send_inv = [](Q qp, uint32_t rkey) {
    Of(qp).Add(IBV_WR_SEND_WITH_INV).invalidate_rkey = rkey;
  };
  qp_.wr_rdma_read = [](Q qp, uint32_t rkey, uint64_t address) {
    Of(qp).AddRdma(IBV_WR_RDMA_READ, rkey, address);
  };
  qp_.wr_rdma_write = [](Q qp, uint32_t rkey, uint64_t address) {
    Of(qp).AddRdma(IBV_WR_RDMA_WRITE, rkey, address);
  };
  qp_.wr_rdma_write_imm = [](Q qp, uint32_t rkey, uint64_t address, __be32 data) {
    Of(qp).AddRdma(IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address).imm_data = data;
  };
  qp_.wr_atomic_cmp_swp = [](Q qp, uint32_t rkey, uint64_t address, uint64_t from, uint64_t to) {
    Of(qp).Add(IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {address, from, to, rkey};
  };
  qp_.wr_atomic_fetch_add = [](Q qp, uint32_t rkey, uint64_t address, uint64_t addend) {
    Of(qp).Add(IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {address, addend, 0, rkey};
  };
  qp_.wr_bind_mw = [](Q qp, ibv_mw* window, uint32_t rkey, const ibv_mw_bind_info* info) {
    Of(qp).Add(IBV_WR_BIND_MW).bind_mw = {window, rkey, *info};
  };
  qp_.wr_local_inv = [](Q qp, uint32_t rkey) {
    Of(qp).Add(IBV_WR_LOCAL_INV).invalidate_rkey = rkey;
  };
  qp_.wr_atomic_write = [](Q qp, uint32_t rkey, uint64_t address, const void* word) {
    Of(qp).Add(kWrAtomicWrite).wr.atomic = {
        address, emu::Load<uint64_t>({static_cast<const std::byte*>(word), sizeof(uint64_t)}), 0,
        rkey};
  };
  qp_.wr_flush = [](Q qp, uint32_t rkey, uint64_t address, size_t length, uint8_t type,
                    uint8_t level) {
    const auto [first, second] =
        std::bit_cast<emu::AtomicOperands>(emu::FlushOperands{length, type, level});
    Of(qp).Add(kWrFlush).wr.atomic = {address, first, second, rkey};
  };
  // No QP is made with this one, so it fails the batch.
  qp_.wr_send_tso = [](Q qp, void*, uint16_t, uint16_t) { Of(qp).Add(IBV_WR_TSO); };

  qp_.wr_set_xrc_srqn = [](Q qp, uint32_t) { Of(qp).status_.Update(Lacks("XRC")); };
  qp_.wr_set_ud_addr = [](Q qp, ibv_ah* ah, uint32_t qp_number, uint32_t qkey) {
    Of(qp).Last().wr.ud = {ah, qp_number, qkey};
  };
  qp_.wr_set_sge = [](Q qp, uint32_t lkey, uint64_t address, uint32_t length) {
    const ibv_sge segment = {address, length, lkey};
    Of(qp).SetList({&segment, 1});
  };
  qp_.wr_set_sge_list = [](Q qp, size_t count, const ibv_sge* list) {
    Of(qp).SetList({list, count});
  };
  qp_.wr_set_inline_data = [](Q qp, void* address, size_t length) {
    const ibv_data_buf buffer = {address, length};
    Of(qp).SetInline({&buffer, 1});
  };
  qp_.wr_set_inline_data_list = [](Q qp, size_t count, const ibv_data_buf* buffers) {
    Of(qp).SetInline({buffers, count});
  };
}

void SendBatch::Start() {
  mutex_.lock();
  requests_.clear();
  segments_.clear();
  inline_data_.clear();
  status_ = absl::OkStatus();
}

ibv_send_wr& SendBatch::Add(ibv_wr_opcode opcode) {
  if ((operations_ & FlagFor(opcode)) == 0) {
    status_.Update(ErrnoError(EINVAL, "the QP's send_ops_flags lack %#x", FlagFor(opcode)));
  } else if (requests_.size() == capacity_.max_send_wr && status_.ok()) {
    status_ = ErrnoError(ENOMEM, "the batch is longer than max_send_wr = %d", requests_.size());
  }
  if (!status_.ok()) return nowhere_;
  // Which setter is called decides whether data is inline.
  return requests_.emplace_back(ibv_send_wr{
      .wr_id = qp_.wr_id, .opcode = opcode, .send_flags = qp_.wr_flags & ~IBV_SEND_INLINE});
}

ibv_send_wr& SendBatch::AddRdma(ibv_wr_opcode opcode, uint32_t rkey, uint64_t address) {
  ibv_send_wr& request = Add(opcode);
  request.wr.rdma = {address, rkey};
  return request;
}

ibv_send_wr& SendBatch::Last() {
  if (requests_.empty()) status_.Update(ErrnoError(EINVAL, "a setter came before any request"));
  return status_.ok() ? requests_.back() : nowhere_;
}

void SendBatch::SetList(std::span<const ibv_sge> list) {
  status_.Update(emu::CheckAtMost("the number of segments", list.size(), "max_send_sge",
                                  capacity_.max_send_sge));
  ibv_send_wr& request = Last();
  if (request.num_sge != 0) status_.Update(ErrnoError(EINVAL, "a request was given data twice"));
  if (request.opcode >= kWrFlush)
    status_.Update(ErrnoError(EINVAL, "a flush or an atomic write takes no data"));
  if (!status_.ok()) return;
  request.num_sge = static_cast<int>(list.size());
  segments_.insert(segments_.end(), list.begin(), list.end());
}

// The program may reuse the buffers as soon as the setter returns.
void SendBatch::SetInline(std::span<const ibv_data_buf> buffers) {
  const size_t start = inline_data_.size();
  size_t length = 0;
  for (const ibv_data_buf& buffer : buffers) {
    length += std::min<size_t>(buffer.length, UINT32_MAX);
    status_.Update(emu::CheckAtMost("the inline data's size", length, "max_inline_data",
                                    capacity_.max_inline_data));
    if (!status_.ok()) return;
    const auto* bytes = static_cast<const std::byte*>(buffer.addr);
    inline_data_.insert(inline_data_.end(), bytes, bytes + buffer.length);
  }
  const ibv_sge segment = {.addr = start, .length = static_cast<uint32_t>(length)};
  SetList({&segment, length > 0 ? 1U : 0U});
  Last().send_flags |= IBV_SEND_INLINE;
}

absl::Status SendBatch::Post() {
  FAUX_RETURN_IF_ERROR(status_);
  ibv_sge* next = segments_.data();
  for (ibv_send_wr& request : requests_) {
    request.sg_list = next;
    if ((request.send_flags & IBV_SEND_INLINE) != 0 && request.num_sge > 0) {
      next->addr += reinterpret_cast<uintptr_t>(inline_data_.data());
    }
    next += request.num_sge;
  }
  const std::span<const ibv_send_wr> requests = requests_;
  return qp_.emulator().Run([&] { return qp_.emulated().PostSends(requests); });
}

}  // namespace fauxband::dropin
