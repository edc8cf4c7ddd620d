#include "emu/hca/send_queue.h"

#include <array>
#include <cassert>

#include "base/newer_verbs.h"
#include "emu/hca/adapter.h"
#include "emu/hca/node.h"
#include "emu/hca/receive_queue.h"

namespace fauxband::emu {
namespace {

// By ibv_wr_opcode.
constexpr std::array<Operation, kWrAtomicWrite + 1> kOperations = {{
    {"RDMA write", IBV_WC_RDMA_WRITE, Opcode::kWrite, 0, true, false},
    {"RDMA write with immediate", IBV_WC_RDMA_WRITE, Opcode::kWrite, Header::kImmediate, true,
     false},
    {"send", IBV_WC_SEND, Opcode::kSend, 0, true, true},
    {"send with immediate", IBV_WC_SEND, Opcode::kSend, Header::kImmediate, true, true},
    {"RDMA read", IBV_WC_RDMA_READ, Opcode::kReadRequest, 0, false, false},
    {"compare-and-swap", IBV_WC_COMP_SWAP, Opcode::kCompareSwap, 0, false, false},
    {"fetch-and-add", IBV_WC_FETCH_ADD, Opcode::kFetchAdd, 0, false, false},
    {"local invalidation", IBV_WC_LOCAL_INV, {}, 0, true, false, true},
    {"window bind", IBV_WC_BIND_MW, {}, 0, true, false, true},
    {"send with invalidate", IBV_WC_SEND, Opcode::kSend, Header::kInvalidate, false, false},
    {},
    {},
    {},
    {},
    {"flush", kWcFlush, Opcode::kFlush, 0, false, false},
    {"atomic write", kWcAtomicWrite, Opcode::kAtomicWrite, 0, false, false},
}};

// Inline data lies where the scatter list would.
size_t RoomNeeded(const ibv_qp_cap& capacity) {
  return std::max<size_t>(capacity.max_send_sge,
                          (capacity.max_inline_data + sizeof(ibv_sge) - 1) / sizeof(ibv_sge));
}

absl::Status CheckFeature(const Adapter& adapter, ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE_WITH_IMM:
    case IBV_WR_SEND_WITH_IMM:
      return adapter.Require(&Features::immediate_data, "immediate data");
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return adapter.Require(&Features::atomics, "atomics");
    case IBV_WR_BIND_MW:
      return adapter.Require(&Features::memory_windows, "memory windows");
    case IBV_WR_SEND_WITH_INV:
      return adapter.Require(&Features::send_with_invalidate, "send with invalidate");
    default:
      return absl::OkStatus();
  }
}

absl::Status CheckBind(const ibv_send_wr& request) {
  const auto& [window, new_key, info] = request.bind_mw;
  if (window == nullptr || info.mr == nullptr) {
    return ErrnoError(EINVAL, "a bind needs a window and a region");
  }
  if (window->type != IBV_MW_TYPE_2) {
    return ErrnoError(EINVAL, "a window of type 1 is bound with ibv_bind_mw, not by posting");
  }
  return absl::OkStatus();
}

Binding BindingOf(const ibv_send_wr& request) {
  const auto& [window, new_key, info] = request.bind_mw;
  return {window->rkey, new_key, info.mr->lkey, info.mw_access_flags, info.addr, info.length};
}

// Drivers ignore the flag where there is nothing to send.
bool IsInline(const Operation& operation, unsigned flags) {
  return (flags & IBV_SEND_INLINE) != 0 && !operation.is_local && !operation.expects_data();
}

}  // namespace

SendQueue::SendQueue(const Accessor& owner, ibv_qp_type type, const ibv_qp_cap& capacity,
                     bool signal_all)
    : owner_(owner),
      adapter_(owner.pd->adapter()),
      type_(type),
      max_segments_(capacity.max_send_sge),
      max_inline_(capacity.max_inline_data),
      signal_all_(signal_all),
      oversize_error_(adapter_.profile().quirks.oversized_send_is_enomem ? ENOMEM : EINVAL),
      empty_segment_is_2_gib_(adapter_.profile().quirks.empty_segment_is_2_gib),
      queue_(capacity.max_send_wr, RoomNeeded(capacity)) {}

absl::Status SendQueue::Post(const ibv_send_wr& request, ibv_wr_opcode last_opcode) {
  FAUX_RETURN_IF_ERROR(Stage(request, size(), last_opcode));
  SendWqe& entry = Push(request.wr_id, request.opcode, request.send_flags);
  entry.value = request.imm_data;
  if (request.opcode == IBV_WR_BIND_MW) entry.binding = BindingOf(request);
  if (entry.operation->is_local) return absl::OkStatus();

  entry.segments = request.num_sge;
  entry.length = TotalLength({request.sg_list, entry.segments});
  if (empty_segment_is_2_gib_ && !entry.has(IBV_SEND_INLINE))
    entry.length = TotalLength(ListOf(entry));
  if (type_ == IBV_QPT_UD) {
    const auto& [handle, qp_number, qkey] = request.wr.ud;
    entry.datagram = {handle->handle, qp_number & kMulticastQp, qkey};
  } else if (TraitsOf(entry.operation->wire).operands_size > 0) {
    const auto& atomic = request.wr.atomic;
    entry.remote = {atomic.remote_addr, atomic.rkey, {atomic.compare_add, atomic.swap}};
  } else if (entry.operation->wire != Opcode::kSend) {
    entry.remote = {request.wr.rdma.remote_addr, request.wr.rdma.rkey};
  }
  return absl::OkStatus();
}

absl::Status SendQueue::PostAll(std::span<const ibv_send_wr> requests) {
  // The first needs no trial: if it is refused, nothing has been posted.
  for (size_t index = 1; index < requests.size(); ++index) {
    FAUX_RETURN_IF_ERROR(Stage(requests[index], size() + index, kWrAtomicWrite));
  }
  for (const ibv_send_wr& request : requests) FAUX_RETURN_IF_ERROR(Post(request, kWrAtomicWrite));
  return absl::OkStatus();
}

absl::Status SendQueue::PostBind(uint64_t wr_id, unsigned flags, const Binding& binding) {
  FAUX_RETURN_IF_ERROR(CheckOpcode(IBV_WR_BIND_MW));
  FAUX_RETURN_IF_ERROR(CheckRoom(size()));
  Push(wr_id, IBV_WR_BIND_MW, flags).binding = binding;
  return absl::OkStatus();
}

SendWqe& SendQueue::Push(uint64_t wr_id, ibv_wr_opcode opcode, unsigned flags) {
  SendWqe& entry = queue_.PushBlank();
  entry.wr_id = wr_id;
  entry.operation = &kOperations[opcode];
  entry.flags = IsInline(*entry.operation, flags) ? flags : flags & ~IBV_SEND_INLINE;
  entry.remote = {};
  return entry;
}

absl::Status SendQueue::Stage(const ibv_send_wr& request, size_t position,
                              ibv_wr_opcode last_opcode) {
  if (request.opcode > last_opcode || kOperations[request.opcode].name == nullptr) {
    return ErrnoError(EINVAL, "unknown opcode %d", request.opcode);
  }
  if (request.opcode == IBV_WR_BIND_MW) FAUX_RETURN_IF_ERROR(CheckBind(request));
  FAUX_RETURN_IF_ERROR(CheckOpcode(request.opcode));
  const Operation& operation = kOperations[request.opcode];
  if (operation.is_local) return CheckRoom(position);

  const uint32_t max_segments = request.opcode == IBV_WR_RDMA_READ
                                    ? std::min(max_segments_, adapter_.limits().max_sge_rd)
                                    : max_segments_;
  FAUX_ASSIGN_OR_RETURN(const auto list, CheckedList(request.sg_list, request.num_sge, max_segments,
                                                     oversize_error_));
  if (type_ == IBV_QPT_UD && request.wr.ud.ah == nullptr) {
    return ErrnoError(EINVAL, "a datagram needs an address handle");
  }
  FAUX_RETURN_IF_ERROR(CheckRoom(position));
  if (IsInline(operation, request.send_flags)) return CopyInline(request.wr_id, list, position);
  queue_.StoreList(position, list);
  if (empty_segment_is_2_gib_) queue_.TakeEmptySegmentsFor2Gib(position, list.size());
  return absl::OkStatus();
}

absl::Status SendQueue::CheckOpcode(ibv_wr_opcode opcode) const {
  const Operation& operation = kOperations[opcode];
  if ((type_ == IBV_QPT_UC && !operation.on_uc) || (type_ == IBV_QPT_UD && !operation.on_ud)) {
    return ErrnoError(EINVAL, "a %s QP has no %s", type_ == IBV_QPT_UC ? "UC" : "UD",
                      operation.name);
  }
  return CheckFeature(adapter_, opcode);
}

absl::Status SendQueue::CheckRoom(size_t position) const {
  if (position + held_slots_ < depth()) return absl::OkStatus();
  return ErrnoError(ENOMEM,
                    "all %d send slots are taken: %d in progress, %d behind completions not yet "
                    "polled, %d unsignalled with no later completion",
                    depth(), position, held_slots_ - unreported_, unreported_);
}

DmaTag SendQueue::TagFor(DmaTag::Cause cause, uint64_t wr_id) const {
  return {cause, adapter_.id(), owner_.qp_number, wr_id};
}

absl::Status SendQueue::CopyInline(uint64_t wr_id, std::span<const ibv_sge> list, size_t position) {
  if (const uint64_t size = TotalLength(list); size > max_inline_) {
    return ErrnoError(oversize_error_, "the inline data's size is %d, above max_inline_data = %d",
                      size, max_inline_);
  }
  std::span<std::byte> room = std::as_writable_bytes(queue_.RoomAt(position));
  Dma& dma = adapter_.node().dma();
  const DmaTag tag = TagFor(DmaTag::Cause::kInlineData, wr_id);
  for (const ibv_sge& segment : list) {
    if (!dma.Read(tag, reinterpret_cast<const std::byte*>(segment.addr),
                  room.first(segment.length))) {
      return ErrnoError(EFAULT, "the inline data at %#x is not mapped", segment.addr);
    }
    room = room.subspan(segment.length);
  }
  return absl::OkStatus();
}

absl::Status SendQueue::Gather(const SendWqe& request, uint64_t offset, std::span<std::byte> to) {
  if (!request.has(IBV_SEND_INLINE)) {
    return adapter_.keys().Gather(owner_, TagFor(DmaTag::Cause::kSendQueue, request.wr_id),
                                  ListOf(request), offset, to);
  }
  std::copy_n(std::as_bytes(queue_.RoomOf(request)).subspan(offset).data(), to.size(), to.data());
  return absl::OkStatus();
}

absl::Status SendQueue::Scatter(const SendWqe& request, uint64_t offset,
                                std::span<const std::byte> from) {
  return adapter_.keys().Scatter(owner_, TagFor(DmaTag::Cause::kSendQueue, request.wr_id),
                                 ListOf(request), offset, from);
}

bool SendQueue::Complete(ibv_wc_status status, CompletionQueue& cq) {
  assert(!empty());
  const SendWqe& request = queue_.front();
  ++held_slots_;
  ++unreported_;
  const bool is_reported = status != IBV_WC_SUCCESS || is_signalled(request);
  if (is_reported) {
    Completion& completion = cq.Next();
    completion.held_slots = &held_slots_;
    completion.slots = std::exchange(unreported_, 0);
    if (status != IBV_WC_SUCCESS) {
      completion.wc = FailedCompletion(request.wr_id, status, owner_.qp_number);
    } else {
      new (&completion.wc) ibv_wc{.wr_id = request.wr_id,
                                  .opcode = request.operation->completion,
                                  .byte_len = static_cast<uint32_t>(request.length),
                                  .qp_num = owner_.qp_number};
    }
  }
  queue_.DropFront();
  return !is_reported || cq.Add(/*solicited=*/false);
}

void SendQueue::Clear() {
  queue_.Clear();
  held_slots_ = 0;
  unreported_ = 0;
}

}  // namespace fauxband::emu
