#include "emu/hca/send_queue.h"

#include <array>

#include "emu/hca/adapter.h"
#include "emu/hca/guarded_memory.h"
#include "emu/hca/receive_queue.h"

namespace fauxband::emu {
namespace {

// By ibv_wr_opcode.
constexpr std::array<Operation, IBV_WR_SEND_WITH_INV + 1> kOperations = {{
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

absl::StatusOr<Binding> BindingOf(const ibv_send_wr& request) {
  const auto& [window, new_key, info] = request.bind_mw;
  if (window == nullptr || info.mr == nullptr) {
    return ErrnoError(EINVAL, "a bind needs a window and a region");
  }
  if (window->type != IBV_MW_TYPE_2) {
    return ErrnoError(EINVAL, "a window of type 1 is bound with ibv_bind_mw, not by posting");
  }
  return Binding{window->rkey,         new_key,   info.mr->lkey,
                 info.mw_access_flags, info.addr, info.length};
}

}  // namespace

SendQueue::SendQueue(const Accessor& owner, ibv_qp_type type, const ibv_qp_cap& capacity,
                     bool signal_all)
    : owner_(owner),
      type_(type),
      max_segments_(capacity.max_send_sge),
      max_inline_(capacity.max_inline_data),
      signal_all_(signal_all),
      queue_(capacity.max_send_wr, RoomNeeded(capacity)) {}

absl::Status SendQueue::Post(const ibv_send_wr& request) {
  SendRequest entry;
  FAUX_RETURN_IF_ERROR(Stage(request, size(), entry));
  queue_.Push(entry);
  return absl::OkStatus();
}

absl::Status SendQueue::PostAll(std::span<const ibv_send_wr> requests) {
  // The first needs no trial: if it is refused, nothing has been posted.
  for (size_t index = 1; index < requests.size(); ++index) {
    SendRequest entry;
    FAUX_RETURN_IF_ERROR(Stage(requests[index], size() + index, entry));
  }
  for (const ibv_send_wr& request : requests) FAUX_RETURN_IF_ERROR(Post(request));
  return absl::OkStatus();
}

absl::Status SendQueue::PostBind(uint64_t wr_id, unsigned flags, const Binding& binding) {
  SendRequest entry;
  FAUX_RETURN_IF_ERROR(StageBind(wr_id, flags, binding, size(), entry));
  queue_.Push(entry);
  return absl::OkStatus();
}

absl::Status SendQueue::Stage(const ibv_send_wr& request, size_t position, SendRequest& entry) {
  if (request.opcode == IBV_WR_BIND_MW) {
    FAUX_ASSIGN_OR_RETURN(const Binding binding, BindingOf(request));
    return StageBind(request.wr_id, request.send_flags, binding, position, entry);
  }
  FAUX_ASSIGN_OR_RETURN(const Operation* operation, FindOperation(request.opcode));
  const int segments = operation->is_local ? 0 : request.num_sge;
  const uint32_t max_segments =
      request.opcode == IBV_WR_RDMA_READ
          ? std::min(max_segments_, owner_.pd->adapter().limits().max_sge_rd)
          : max_segments_;
  FAUX_ASSIGN_OR_RETURN(const auto list, CheckedList(request.sg_list, segments, max_segments));
  entry = {.wr_id = request.wr_id,
           .operation = operation,
           .flags = request.send_flags,
           .value = request.imm_data,
           .length = TotalLength(list),
           .segments = static_cast<uint32_t>(segments)};
  // Drivers ignore the flag where there is nothing to send.
  if (operation->is_local || operation->expects_data()) entry.flags &= ~IBV_SEND_INLINE;

  if (type_ == IBV_QPT_UD) {
    const auto& [handle, qp_number, qkey] = request.wr.ud;
    if (handle == nullptr) return ErrnoError(EINVAL, "a datagram needs an address handle");
    entry.datagram = {handle->handle, qp_number & kMulticastQp, qkey};
  } else if (operation->wire == Opcode::kCompareSwap || operation->wire == Opcode::kFetchAdd) {
    const auto& atomic = request.wr.atomic;
    entry.remote = {atomic.remote_addr, atomic.rkey, {atomic.compare_add, atomic.swap}};
  } else if (operation->wire != Opcode::kSend) {
    entry.remote = {request.wr.rdma.remote_addr, request.wr.rdma.rkey};
  }

  FAUX_RETURN_IF_ERROR(CheckRoom(position));
  if (entry.has(IBV_SEND_INLINE)) return CopyInline(list, position);
  std::ranges::copy(list, queue_.RoomAt(position).begin());
  return absl::OkStatus();
}

absl::Status SendQueue::StageBind(uint64_t wr_id, unsigned flags, const Binding& binding,
                                  size_t position, SendRequest& entry) const {
  FAUX_ASSIGN_OR_RETURN(const Operation* operation, FindOperation(IBV_WR_BIND_MW));
  entry = {.wr_id = wr_id, .operation = operation, .flags = flags, .binding = binding};
  return CheckRoom(position);
}

absl::StatusOr<const Operation*> SendQueue::FindOperation(ibv_wr_opcode opcode) const {
  if (opcode >= kOperations.size()) return ErrnoError(EINVAL, "unknown opcode %d", opcode);
  const Operation& operation = kOperations[opcode];
  if ((type_ == IBV_QPT_UC && !operation.on_uc) || (type_ == IBV_QPT_UD && !operation.on_ud)) {
    return ErrnoError(EINVAL, "a %s QP has no %s", type_ == IBV_QPT_UC ? "UC" : "UD",
                      operation.name);
  }
  FAUX_RETURN_IF_ERROR(CheckFeature(owner_.pd->adapter(), opcode));
  return &operation;
}

absl::Status SendQueue::CheckRoom(size_t position) const {
  if (position + held_slots_ < depth()) return absl::OkStatus();
  return ErrnoError(ENOMEM,
                    "all %d send slots are taken: %d in progress, %d behind completions not yet "
                    "polled, %d unsignalled with no later completion",
                    depth(), position, held_slots_ - unreported_, unreported_);
}

absl::Status SendQueue::CopyInline(std::span<const ibv_sge> list, size_t position) {
  FAUX_RETURN_IF_ERROR(
      CheckAtMost("the inline data's size", TotalLength(list), "max_inline_data", max_inline_));
  std::span<std::byte> room = std::as_writable_bytes(queue_.RoomAt(position));
  for (const ibv_sge& segment : list) {
    if (!ReadMemory(reinterpret_cast<const std::byte*>(segment.addr), room.first(segment.length))) {
      return ErrnoError(EFAULT, "the inline data at %#x is not mapped", segment.addr);
    }
    room = room.subspan(segment.length);
  }
  return absl::OkStatus();
}

std::span<const ibv_sge> SendQueue::ListAt(size_t position) {
  return queue_.RoomAt(position).first(queue_[position].segments);
}

absl::Status SendQueue::Gather(size_t position, uint64_t offset, std::span<std::byte> to) {
  if (!queue_[position].has(IBV_SEND_INLINE)) {
    return owner_.pd->adapter().keys().Gather(owner_, ListAt(position), offset, to);
  }
  std::ranges::copy(std::as_bytes(queue_.RoomAt(position)).subspan(offset, to.size()), to.begin());
  return absl::OkStatus();
}

absl::Status SendQueue::Scatter(size_t position, uint64_t offset, std::span<const std::byte> from) {
  return owner_.pd->adapter().keys().Scatter(owner_, ListAt(position), offset, from);
}

bool SendQueue::Complete(ibv_wc_status status, CompletionQueue& cq) {
  const SendRequest request = queue_.Pop();
  ++held_slots_;
  ++unreported_;
  if (status == IBV_WC_SUCCESS && !is_signalled(request)) return true;
  const ibv_wc wc = status != IBV_WC_SUCCESS
                        ? FailedCompletion(request.wr_id, status, owner_.qp_number)
                        : ibv_wc{.wr_id = request.wr_id,
                                 .opcode = request.operation->completion,
                                 .byte_len = static_cast<uint32_t>(request.length),
                                 .qp_num = owner_.qp_number};
  return cq.Add({wc, &held_slots_, std::exchange(unreported_, 0)}, /*solicited=*/false);
}

void SendQueue::Clear() {
  queue_.Clear();
  held_slots_ = 0;
  unreported_ = 0;
}

}  // namespace fauxband::emu
