#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <span>

#include "base/status.h"
#include "emu/hca/completion_queue.h"
#include "emu/hca/memory.h"
#include "emu/hca/work_queue.h"
#include "emu/wire/frame.h"

namespace fauxband::emu {

// What each verbs opcode means to the adapter.
struct Operation {
  const char* name;
  ibv_wc_opcode completion;
  // Unused by a local operation.
  Opcode wire;
  uint8_t last_packet_flags;
  bool on_uc;
  bool on_ud;
  // A bind or a local invalidation: it sends nothing.
  bool is_local = false;

  // Such as a read or an atomic: it takes a responder resource, and has a response of its own.
  bool expects_data() const { return !is_local && TraitsOf(wire).expects_data; }
};

struct SendWqe {
  struct Remote {
    uint64_t address;
    uint32_t rkey;
    AtomicOperands operands;
  };
  struct Datagram {
    // Looked up when the request is sent, as hardware does.
    uint32_t address_handle;
    uint32_t qp_number;
    uint32_t qkey;
  };

  bool has(ibv_send_flags flag) const { return (flags & flag) != 0; }
  Sequence end() const { return first + packets; }

  uint64_t wr_id;
  const Operation* operation;
  unsigned flags;
  // Immediate data, or the key to invalidate.
  uint32_t value = 0;
  uint64_t length = 0;
  uint32_t segments = 0;
  union {
    Remote remote;
    Datagram datagram;
    Binding binding;
  };

  // Set by the requester when it starts the request.
  uint32_t packets = 0;
  Sequence first = 0;
  // A fault rule has chosen it. If the peer is to refuse it, these are the header's flags for that.
  bool is_forced_to_fail = false;
  uint8_t forced_nak = 0;
};

// The requests of a QP from their post until their completion, and their slots until that is
// polled. The oldest is at position 0.
class SendQueue {
 public:
  SendQueue(const Accessor& owner, ibv_qp_type type, const ibv_qp_cap& capacity, bool signal_all);

  size_t size() const { return queue_.size(); }
  bool empty() const { return queue_.empty(); }
  uint32_t depth() const { return queue_.depth(); }
  uint32_t slots_taken() const { return queue_.size() + held_slots_; }
  SendWqe& operator[](size_t position) { return queue_[position]; }
  const SendWqe& front() const { return queue_.front(); }

  // Not for inline data.
  std::span<const ibv_sge> ListOf(const SendWqe& request) {
    return queue_.RoomOf(request).first(request.segments);
  }
  bool is_signalled(const SendWqe& request) const {
    return signal_all_ || request.has(IBV_SEND_SIGNALED);
  }

  // Ignores `next`.
  absl::Status Post(const ibv_send_wr& request, ibv_wr_opcode last_opcode = IBV_WR_SEND_WITH_INV);
  // As the ibv_wr_* calls do, which also have atomic write and flush. The operands of those two are
  // in `wr.atomic`, as the bytes of their payload.
  absl::Status PostAll(std::span<const ibv_send_wr> requests);
  absl::Status PostBind(uint64_t wr_id, unsigned flags, const Binding& binding);

  // Copy out of, and into, the local buffers of a request.
  absl::Status Gather(const SendWqe& request, uint64_t offset, std::span<std::byte> to);
  absl::Status Scatter(const SendWqe& request, uint64_t offset, std::span<const std::byte> from);

  // Ends the oldest request. False if its completion overran the CQ.
  [[nodiscard]] bool Complete(ibv_wc_status status, CompletionQueue& cq);

  // `depth` must be at least slots_taken().
  void Resize(uint32_t depth) { queue_.Resize(depth); }
  // The CQ must hold none of this queue's completions.
  void Clear();

 private:
  // Checks a request, and fills the room of the slot at `position`, which it does not take.
  absl::Status Stage(const ibv_send_wr& request, size_t position, ibv_wr_opcode last_opcode);
  SendWqe& Push(uint64_t wr_id, ibv_wr_opcode opcode, unsigned flags);
  absl::Status CheckOpcode(ibv_wr_opcode opcode) const;
  absl::Status CheckRoom(size_t position) const;
  DmaTag TagFor(DmaTag::Cause cause, uint64_t wr_id) const;
  absl::Status CopyInline(uint64_t wr_id, std::span<const ibv_sge> list, size_t position);

  Accessor owner_;
  Adapter& adapter_;
  ibv_qp_type type_;
  uint32_t max_segments_;
  uint32_t max_inline_;
  bool signal_all_;
  // The errno for too many segments or inline bytes.
  int oversize_error_;
  bool empty_segment_is_2_gib_;
  WorkQueue<SendWqe> queue_;
  // Requests that have completed, but whose completion, or a later one, has not been polled.
  uint32_t held_slots_ = 0;
  // Those of them that no completion in the CQ covers yet.
  uint32_t unreported_ = 0;
};

}  // namespace fauxband::emu
