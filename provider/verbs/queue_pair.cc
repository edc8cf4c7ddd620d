#include "provider/verbs/queue_pair.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "base/verbs_names.h"
#include "provider/verbs/completion_queue.h"
#include "provider/verbs/errors.h"
#include "provider/verbs/memory.h"
#include "provider/verbs/post_receive.h"
#include "provider/verbs/shared_receive_queue.h"

namespace fauxband::verbs {
namespace {

static_assert(transport::QueuePair::kDatagramQkey == RDMA_UDP_QKEY);

// Some drivers refuse a queue that holds nothing.
ibv_qp_cap Usable(ibv_qp_cap capacity, bool has_srq) {
  capacity.max_send_wr = std::max(capacity.max_send_wr, 1U);
  capacity.max_send_sge = std::max(capacity.max_send_sge, 1U);
  capacity.max_recv_wr = has_srq ? 0 : std::max(capacity.max_recv_wr, 1U);
  capacity.max_recv_sge = has_srq ? 0 : std::max(capacity.max_recv_sge, 1U);
  return capacity;
}

bool NeedsReadCredit(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
         opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

struct Transition {
  ibv_qp_attr attributes;
  int mask;
};

// How rdma_cm would take a QP of `id` to `state`.
absl::StatusOr<Transition> TransitionTo(ibv_qp_state state, rdma_cm_id& id) {
  Transition step = {.attributes = {.qp_state = state}};
  const int error = ErrnoFrom([&] { return rdma_init_qp_attr(&id, &step.attributes, &step.mask); });
  if (error == 0) return step;
  // The attributes for RTR and RTS come from the connection, so EINVAL there means that it has
  // ended.
  return CallError(error == EINVAL && state != IBV_QPS_INIT ? ECONNRESET : error,
                   "get a queue pair's attributes from rdma_cm");
}

}  // namespace

absl::StatusOr<std::unique_ptr<QueuePair>> QueuePair::Make(Adapter& adapter, AsyncEvents& async,
                                                           ibv_pd& pd,
                                                           const transport::QueuePairSpec& spec) {
  if (spec.type == IBV_QPT_UD && !adapter.info.has_datagrams) {
    return ErrnoError(EOPNOTSUPP, "%s has no datagram service", adapter.info.name);
  }
  std::unique_ptr<QueuePair> pair(new QueuePair(adapter, async, spec.tag));
  ibv_qp_init_attr attributes = {
      .qp_context = &pair->target_,
      .send_cq = static_cast<CompletionQueue*>(spec.send_cq)->get(),
      .recv_cq = static_cast<CompletionQueue*>(spec.receive_cq)->get(),
      .srq = spec.srq != nullptr ? static_cast<SharedReceiveQueue*>(spec.srq)->get() : nullptr,
      .cap = Usable(spec.capacity, spec.srq != nullptr),
      .qp_type = spec.type,
  };
  FAUX_ASSIGN_OR_RETURN(pair->qp_, Create<UniqueQp>("create a queue pair", [&] {
                          return ibv_create_qp(&pd, &attributes);
                        }));
  FAUX_RETURN_IF_ERROR(pair->Initialize());
  return pair;
}

absl::Status QueuePair::Initialize() {
  FAUX_ASSIGN_OR_RETURN(Transition init, TransitionTo(IBV_QPS_INIT, *adapter_.anchor));
  if (!is_datagram()) {
    init.attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    if (adapter_.info.limits.atomic_cap != IBV_ATOMIC_NONE) {
      init.attributes.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
    }
    return Modify(init.attributes, init.mask | IBV_QP_ACCESS_FLAGS);
  }
  init.attributes.qkey = kDatagramQkey;
  FAUX_RETURN_IF_ERROR(Modify(init.attributes, (init.mask & ~IBV_QP_ACCESS_FLAGS) | IBV_QP_QKEY));
  FAUX_RETURN_IF_ERROR(Modify({.qp_state = IBV_QPS_RTR}, IBV_QP_STATE));
  receiving_ = true;
  return Modify({.qp_state = IBV_QPS_RTS}, IBV_QP_STATE | IBV_QP_SQ_PSN);
}

absl::Status QueuePair::Activate(rdma_cm_id& id, const ConnectionTerms& terms) {
  receiving_ = true;
  may_read_ = terms.initiator_depth > 0;
  // An iWARP driver moves the QP itself, during the handshake.
  if (adapter_.is_iwarp()) return absl::OkStatus();

  FAUX_ASSIGN_OR_RETURN(Transition rtr, TransitionTo(IBV_QPS_RTR, id));
  rtr.attributes.max_dest_rd_atomic = terms.responder_resources;
  rtr.attributes.min_rnr_timer = kRnrTimer;
  FAUX_RETURN_IF_ERROR(Modify(rtr.attributes, rtr.mask));

  FAUX_ASSIGN_OR_RETURN(Transition rts, TransitionTo(IBV_QPS_RTS, id));
  rts.attributes.max_rd_atomic = terms.initiator_depth;
  rts.attributes.rnr_retry = terms.rnr_retries;
  return Modify(rts.attributes, rts.mask);
}

bool QueuePair::HasFailed() const {
  ibv_qp_attr attributes = {};
  ibv_qp_init_attr unused = {};
  return receiving_ && ibv_query_qp(qp_.get(), &attributes, IBV_QP_STATE, &unused) == 0 &&
         attributes.qp_state == IBV_QPS_ERR;
}

absl::Status QueuePair::PostSend(const ibv_send_wr& request) {
  // With an initiator_depth of 0, the device would accept a read or atomic and never send it.
  if (!may_read_ && NeedsReadCredit(request.opcode)) {
    return ErrnoError(EINVAL,
                      "cannot post a read or an atomic: the connection allows none; raise "
                      "max_rdma_read_out here, or max_rdma_read_in at the peer");
  }
  ibv_send_wr copy = request;
  ibv_send_wr* refused = nullptr;
  // Not repeated if interrupted: a software driver has queued the request by the time it calls
  // the kernel.
  const int error = ibv_post_send(qp_.get(), &copy, &refused);
  if (error == 0) return absl::OkStatus();
  return CallError(error == -1 ? errno : std::abs(error), "post a request");
}

absl::Status QueuePair::PostReceive(const ibv_recv_wr& request) {
  const int error = PostReceiveTo(ibv_post_recv, qp_.get(), request);
  return error == 0 ? absl::OkStatus() : CallError(error, "post a receive");
}

absl::StatusOr<uint32_t> QueuePair::PostBind(transport::MemoryWindow& window,
                                             const transport::WindowBinding& binding) {
  const auto& ours = static_cast<MemoryWindow&>(window);
  ibv_mw* const mw = ours.get();
  const ibv_mw_bind_info range = {
      .mr = binding.region != nullptr ? static_cast<MemoryRegion*>(binding.region)->get()
                                      : ours.placeholder(),
      .addr = binding.address,
      .length = binding.length,
      .mw_access_flags = binding.access,
  };
  if (mw->type == IBV_MW_TYPE_1) {
    ibv_mw_bind bind = {
        .wr_id = binding.wr_id, .send_flags = binding.send_flags, .bind_info = range};
    if (const int error = ibv_bind_mw(qp_.get(), mw, &bind)) {
      return CallError(std::abs(error), "bind a memory window");
    }
    return mw->rkey;
  }
  ibv_send_wr request = {
      .wr_id = binding.wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = binding.send_flags};
  request.bind_mw = {.mw = mw, .rkey = ibv_inc_rkey(mw->rkey), .bind_info = range};
  FAUX_RETURN_IF_ERROR(PostSend(request));
  // For type 2, keeping the key current is the caller's job. The next bind names the window by it.
  mw->rkey = request.bind_mw.rkey;
  return mw->rkey;
}

void QueuePair::Stop() {
  const bool was_receiving = std::exchange(receiving_, false);
  // The transition fails only on a failed device, and an asynchronous event reports that.
  if (!Modify({.qp_state = IBV_QPS_ERR}, IBV_QP_STATE).ok()) return;
  if (was_receiving && has_srq()) async_.AwaitLastWqe(target_);
}

absl::Status QueuePair::Recover() { return Modify({.qp_state = IBV_QPS_RTS}, IBV_QP_STATE); }

absl::Status QueuePair::Modify(ibv_qp_attr attributes, int mask) {
  const int error = ErrnoFrom([&] { return ibv_modify_qp(qp_.get(), &attributes, mask); });
  if (error == 0) return absl::OkStatus();
  return CallError(error, absl::StrFormat("move %s qp 0x%06x to %s", adapter_.info.name, number(),
                                          StateName(attributes.qp_state)));
}

}  // namespace fauxband::verbs
