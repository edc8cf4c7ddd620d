#include "dropin/verbs/quarantine.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "dropin/verbs/queue_pair.h"
#include "emu/checks/stacks.h"

namespace fauxband::dropin {
namespace {

struct Quarantined {
  std::atomic<const void*> abi;
  std::atomic<void*> memory;
  std::atomic<const char*> name;
  std::atomic<const CallStack*> destroyed_at;
};

// Without a lock, which a fork could leave held.
constinit std::array<Quarantined, 1024> quarantined = {};
constinit std::atomic<size_t> quarantined_count = 0;

int RefuseDestroyed(const char* call, const void* abi) {
  ReportIfQuarantined(abi);
  return Refuse(call, ErrnoError(EINVAL, "the object at %p has been destroyed", abi));
}

template <typename Queue, typename Request>
int RefusePost(Queue* queue, Request* request, Request** bad) {
  if (bad != nullptr) *bad = request;
  return RefuseDestroyed("a post", queue);
}

// The calls of the data path go through the `context` that is the first field of each object.
ibv_context* ContextOfTheDestroyed() {
  static ibv_context context = {
      .ops = {
          .poll_cq = [](ibv_cq* cq, int, ibv_wc*) { return -RefuseDestroyed("ibv_poll_cq", cq); },
          .req_notify_cq = [](ibv_cq* cq, int) { return RefuseDestroyed("ibv_req_notify_cq", cq); },
          .post_srq_recv = RefusePost<ibv_srq, ibv_recv_wr>,
          .post_send = RefusePost<ibv_qp, ibv_send_wr>,
          .post_recv = RefusePost<ibv_qp, ibv_recv_wr>}};
  return &context;
}

template <typename... Arguments>
void MakeIdle(void (*&call)(Arguments...)) {
  call = [](Arguments...) {};
}

// The extended calls go through pointers in the object itself. A batch fails when it is completed.
void RefuseBatches(NewestQpEx& qp) {
  const auto make_idle = [](auto&... calls) { (MakeIdle(calls), ...); };
  make_idle(qp.wr_start, qp.wr_abort, qp.wr_send, qp.wr_send_imm, qp.wr_send_inv, qp.wr_send_tso,
            qp.wr_rdma_read, qp.wr_rdma_write, qp.wr_rdma_write_imm, qp.wr_atomic_cmp_swp,
            qp.wr_atomic_fetch_add, qp.wr_atomic_write, qp.wr_flush, qp.wr_bind_mw, qp.wr_local_inv,
            qp.wr_set_xrc_srqn, qp.wr_set_ud_addr, qp.wr_set_sge, qp.wr_set_sge_list,
            qp.wr_set_inline_data, qp.wr_set_inline_data_list);
  qp.wr_complete = [](ibv_qp_ex* self) { return RefuseDestroyed("ibv_wr_complete", self); };
}

void RefusePolls(ibv_cq_ex& cq) {
  cq.start_poll = [](ibv_cq_ex* self, ibv_poll_cq_attr*) {
    return RefuseDestroyed("ibv_start_poll", self);
  };
}

}  // namespace

void Quarantine(void* memory, const void* abi, Kind kind) {
  void* const remains = const_cast<void*>(abi);
  if (kind == Kind::kQp || kind == Kind::kCq || kind == Kind::kSrq)
    *static_cast<ibv_context**>(remains) = ContextOfTheDestroyed();
  if (kind == Kind::kQp) RefuseBatches(*static_cast<NewestQpEx*>(remains));
  if (kind == Kind::kCq) RefusePolls(*static_cast<ibv_cq_ex*>(remains));
  Quarantine(memory, abi, NameOf(kind));
}

void Quarantine(void* memory, const void* abi, const char* name) {
  Quarantined& place = quarantined[quarantined_count++ % quarantined.size()];
  place.abi = nullptr;
  operator delete(place.memory.exchange(memory));
  place.name = name;
  place.destroyed_at = emu::CurrentCallStack();
  place.abi = abi;
}

void ReportIfQuarantined(const void* abi) {
  if (quarantined_count == 0 || abi == nullptr) return;
  const auto* const place =
      std::ranges::find_if(quarantined, [abi](const Quarantined& each) { return each.abi == abi; });
  if (place == quarantined.end()) return;
  const absl::StatusOr<emu::Emulator*> emulator = emu::Emulator::Current();
  if (!emulator.ok() || (*emulator)->checker() == nullptr) return;
  (*emulator)->checker()->findings().Add(
      emu::Check::kUseAfterDestroy,
      {{"used at", emu::CurrentCallStack()}, {"destroyed at", place->destroyed_at}}, [&] {
        return emu::Description{absl::StrFormat("the %s at %p is used after it was destroyed",
                                                place->name.load(), abi)};
      });
}

}  // namespace fauxband::dropin
