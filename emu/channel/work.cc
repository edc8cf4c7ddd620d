#include "emu/channel/work.h"

#include <arpa/inet.h>

namespace fauxband::emu {

Work Work::Write(Segments from, Remote to) {
  Work work(IBV_WR_RDMA_WRITE, std::move(from));
  work.request_.wr.rdma = {to.address, to.rkey};
  return work;
}

Work Work::Read(Segments into, Remote from) {
  Work work(IBV_WR_RDMA_READ, std::move(into));
  work.request_.wr.rdma = {from.address, from.rkey};
  return work;
}

Work Work::FetchAdd(ibv_sge result, Remote word, uint64_t addend) {
  Work work(IBV_WR_ATOMIC_FETCH_AND_ADD, {result});
  work.request_.wr.atomic = {word.address, addend, 0, word.rkey};
  return work;
}

Work Work::CompareSwap(ibv_sge result, Remote word, uint64_t compare, uint64_t swap) {
  Work work(IBV_WR_ATOMIC_CMP_AND_SWP, {result});
  work.request_.wr.atomic = {word.address, compare, swap, word.rkey};
  return work;
}

Work Work::Bind(const Window& window, ibv_sge range, unsigned access) {
  Work work(IBV_WR_BIND_MW, {});
  const uint32_t key = window.rkey();
  work.binding_ = {key, ibv_inc_rkey(key), range.lkey, access, range.addr, range.length};
  return work;
}

Work Work::Invalidate(uint32_t rkey) {
  Work work(IBV_WR_LOCAL_INV, {});
  work.request_.invalidate_rkey = rkey;
  return work;
}

Work& Work::Id(uint64_t id) {
  request_.wr_id = id;
  return *this;
}

Work& Work::Immediate(uint32_t value) {
  if (request_.opcode == IBV_WR_SEND) {
    request_.opcode = IBV_WR_SEND_WITH_IMM;
  } else if (request_.opcode == IBV_WR_RDMA_WRITE) {
    request_.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  } else {
    mistake_ = "only a plain send or write can take immediate data";
  }
  request_.imm_data = htonl(value);
  return *this;
}

Work& Work::Invalidating(uint32_t rkey) {
  if (request_.opcode != IBV_WR_SEND) mistake_ = "only a plain send can invalidate a peer's key";
  request_.opcode = IBV_WR_SEND_WITH_INV;
  request_.invalidate_rkey = rkey;
  return *this;
}

Work& Work::To(const Destination& destination) {
  address_handle_ = *destination.handle_->get();
  request_.wr.ud = {nullptr, destination.qp_number_, destination.qkey_};
  return *this;
}

Work& Work::Unsignalled() {
  request_.send_flags &= ~IBV_SEND_SIGNALED;
  return *this;
}

Work& Work::Set(ibv_send_flags flag) {
  request_.send_flags |= flag;
  return *this;
}

absl::Status Work::PostTo(QueuePair& qp) {
  if (mistake_ != nullptr) return ErrnoError(EINVAL, "%s", mistake_);
  if (address_handle_.has_value()) {
    if (qp.type() != IBV_QPT_UD) return ErrnoError(EINVAL, "only a datagram takes a destination");
    request_.wr.ud.ah = &*address_handle_;
  }
  if (request_.opcode == IBV_WR_BIND_MW) {
    return qp.PostBind(request_.wr_id, request_.send_flags, binding_);
  }
  request_.sg_list = segments_.data();
  request_.num_sge = static_cast<int>(segments_.size());
  return qp.PostSend(request_);
}

}  // namespace fauxband::emu
