#pragma once

#include "emu/channel/destination.h"
#include "emu/channel/memory.h"
#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

// A request for a send queue, signalled unless it says otherwise:
//
//   channel.Post(Work::Write({buffer.All()}, target.At(64)).Immediate(7).Id(1));
class Work {
 public:
  static Work Send(Segments from) { return {IBV_WR_SEND, std::move(from)}; }
  static Work Write(Segments from, Remote to);
  static Work Read(Segments into, Remote from);
  // The word's old value goes into `result`.
  static Work FetchAdd(ibv_sge result, Remote word, uint64_t addend);
  static Work CompareSwap(ibv_sge result, Remote word, uint64_t compare, uint64_t swap);
  // Gives the window the key after its present one. An empty range unbinds a window of type 1.
  static Work Bind(const Window& window, ibv_sge range, unsigned access);
  static Work Invalidate(uint32_t rkey);

  Work& Id(uint64_t id);
  // For a send or a write. `value` is in host byte order, and ibv_wc::imm_data is not.
  Work& Immediate(uint32_t value);
  // For a send: the receiver invalidates this key of its own.
  Work& Invalidating(uint32_t rkey);
  // For a send on a UD channel.
  Work& To(const Destination& destination);
  Work& Inline() { return Set(IBV_SEND_INLINE); }
  Work& Fenced() { return Set(IBV_SEND_FENCE); }
  Work& Solicited() { return Set(IBV_SEND_SOLICITED); }
  Work& Unsignalled();

 private:
  friend class Channel;

  Work(ibv_wr_opcode opcode, Segments segments)
      : request_{.opcode = opcode, .send_flags = IBV_SEND_SIGNALED},
        segments_(std::move(segments)) {}

  Work& Set(ibv_send_flags flag);
  // The emulator's lock must be held.
  absl::Status PostTo(QueuePair& qp);

  ibv_send_wr request_;
  Segments segments_;
  Binding binding_ = {};
  std::optional<ibv_ah> address_handle_;
  // An option that the operation does not have. Posting then fails with this.
  const char* mistake_ = nullptr;
};

}  // namespace fauxband::emu
