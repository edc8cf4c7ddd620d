#include "dropin/verbs/queue_pair.h"

#include <linux/capability.h>

#include "base/os.h"
#include "dropin/verbs/completion_queue.h"
#include "dropin/verbs/posting.h"
#include "dropin/verbs/shared_receive_queue.h"

namespace fauxband::dropin {
namespace {

absl::Status CheckExtensions(const ibv_qp_init_attr_ex& attributes) {
  const uint32_t mask = attributes.comp_mask;
  const ibv_qp_type type = attributes.qp_type;
  if (type < IBV_QPT_RC) return ErrnoError(EINVAL, "there is no QP type %d", type);
  if (type == IBV_QPT_RAW_PACKET) return Lacks("raw packet QPs");
  if (type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV) return Lacks("XRC");
  if ((mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
                IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) != 0) {
    return Lacks("XRC, segmentation offload or receive-side scaling");
  }
  if ((mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) != 0 && attributes.create_flags != 0) {
    return Lacks("create_flags for QPs");
  }
  if ((mask & IBV_QP_INIT_ATTR_PD) != 0) return absl::OkStatus();
  return ErrnoError(EINVAL, "comp_mask lacks IBV_QP_INIT_ATTR_PD");
}

// The emulator's part of a CQ or SRQ that is to serve a QP in `domain`. Null stays null.
template <typename T, typename Abi>
auto EmulatedFor(const Pd& domain, Abi* abi)
    -> absl::StatusOr<decltype(&std::declval<T>().emulated())> {
  if (abi == nullptr) return nullptr;
  FAUX_ASSIGN_OR_RETURN(const T* object, Find<T>(abi));
  FAUX_RETURN_IF_ERROR(CheckSameContext(domain, *object));
  return &object->emulated();
}

int PostSend(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  const Qp& queue = Qp::From(qp);
  return PostChain("ibv_post_send", queue, wr, bad_wr,
                   [&](const ibv_send_wr& request) { return queue.emulated().PostSend(request); });
}

int PostReceive(ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  const Qp& queue = Qp::From(qp);
  return PostChain("ibv_post_recv", queue, wr, bad_wr, [&](const ibv_recv_wr& request) {
    return queue.emulated().PostReceive(request);
  });
}

}  // namespace

absl::Status Qp::Init(Pd& domain, emu::QueuePair::Spec spec,
                      const ibv_qp_init_attr_ex& attributes) {
  spec.on_event = [this](ibv_event_type type) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (!dying()) owner().Queue({{{.qp = abi()}, type}, this});
  };
  signal_all_ = spec.signal_all;
  const bool has_batch = (attributes.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
  if (has_batch) FAUX_RETURN_IF_ERROR(SendBatch::CheckOperations(*this, attributes));
  FAUX_ASSIGN_OR_RETURN(qp_, emu::QueuePair::Create(domain.emulated(), std::move(spec)));
  if (has_batch) batch_ = std::make_unique<SendBatch>(*this, attributes.send_ops_flags);
  qp_base = {.context = owner().abi(),
             .qp_context = attributes.qp_context,
             .pd = domain.abi(),
             .send_cq = attributes.send_cq,
             .recv_cq = attributes.recv_cq,
             .srq = attributes.srq,
             .qp_num = qp_->number(),
             .state = qp_->state(),
             .qp_type = qp_->type()};
  IssueHandle(qp_base.handle);
  return absl::OkStatus();
}

// As in libibverbs, `state` follows the program's calls, and not the QP's own failures.
absl::Status Qp::Modify(const ibv_qp_attr& attributes, int mask) {
  FAUX_RETURN_IF_ERROR(CheckOwnerIsPresent());
  FAUX_RETURN_IF_ERROR(qp_->Modify(attributes, mask));
  if ((mask & IBV_QP_STATE) != 0) qp_base.state = attributes.qp_state;
  return absl::OkStatus();
}

void Qp::Query(ibv_qp_attr& attributes, ibv_qp_init_attr& initial) {
  attributes = qp_->Query();
  initial = {.qp_context = qp_base.qp_context,
             .send_cq = qp_base.send_cq,
             .recv_cq = qp_base.recv_cq,
             .srq = qp_base.srq,
             .cap = attributes.cap,
             .qp_type = qp_->type(),
             .sq_sig_all = signal_all_ ? 1 : 0};
}

absl::Status Qp::CheckUnused() const {
  if (!owner().adapter().multicast_groups().IsAttached(*qp_)) return absl::OkStatus();
  return ErrnoError(EBUSY, "qp %#08x is still attached to a multicast group", qp_->number());
}

absl::StatusOr<Qp*> CreateQp(ibv_qp_init_attr_ex& attributes) {
  FAUX_RETURN_IF_ERROR(CheckExtensions(attributes));
  FAUX_ASSIGN_OR_RETURN(Pd * domain, Find<Pd>(attributes.pd));
  emu::QueuePair::Spec spec = {.type = attributes.qp_type,
                               .capacity = attributes.cap,
                               .signal_all = attributes.sq_sig_all != 0};
  FAUX_ASSIGN_OR_RETURN(spec.send_cq, EmulatedFor<Cq>(*domain, attributes.send_cq));
  FAUX_ASSIGN_OR_RETURN(spec.receive_cq, EmulatedFor<Cq>(*domain, attributes.recv_cq));
  FAUX_ASSIGN_OR_RETURN(spec.srq, EmulatedFor<Srq>(*domain, attributes.srq));
  FAUX_ASSIGN_OR_RETURN(Qp * qp, Create<Qp>(domain->owner(), *domain, std::move(spec), attributes));
  const EmulatorLock lock(qp->emulator());
  attributes.cap = qp->emulated().attributes().cap;
  return qp;
}

ibv_qp_init_attr_ex Extended(const ibv_qp_init_attr& attributes, ibv_pd* pd) {
  return {.qp_context = attributes.qp_context,
          .send_cq = attributes.send_cq,
          .recv_cq = attributes.recv_cq,
          .srq = attributes.srq,
          .cap = attributes.cap,
          .qp_type = attributes.qp_type,
          .sq_sig_all = attributes.sq_sig_all,
          .comp_mask = IBV_QP_INIT_ATTR_PD,
          .pd = pd};
}

void AddQpCalls(verbs_context& verbs) {
  verbs.context.ops.post_send = PostSend;
  verbs.context.ops.post_recv = PostReceive;
  verbs.create_qp_ex = [](ibv_context*, ibv_qp_init_attr_ex* attributes) {
    return ReturnPointer("ibv_create_qp_ex", [&]() -> absl::StatusOr<ibv_qp*> {
      FAUX_ASSIGN_OR_RETURN(Qp * qp, CreateQp(*attributes));
      return qp->abi();
    });
  };
}

extern "C" {

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_qp*> {
    FAUX_RETURN_IF_ERROR(CheckGiven(qp_init_attr, "qp_init_attr"));
    ibv_qp_init_attr_ex attributes = Extended(*qp_init_attr, pd);
    FAUX_ASSIGN_OR_RETURN(Qp * qp, CreateQp(attributes));
    qp_init_attr->cap = attributes.cap;
    return qp->abi();
  });
}

// Programs use this as a question, so a plain QP is no refusal.
ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_qp_ex*> {
    FAUX_ASSIGN_OR_RETURN(Qp * found, Find<Qp>(qp));
    return found->batch() != nullptr ? found : nullptr;
  });
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Qp * found, Find<Qp>(qp));
    FAUX_RETURN_IF_ERROR(CheckGiven(attr, "attr"));
    if ((attr_mask & IBV_QP_RATE_LIMIT) != 0) return Lacks("rate limits");
    if ((attr_mask & IBV_QP_QKEY) != 0 && attr->qkey > INT32_MAX && !HasCapability(CAP_NET_RAW)) {
      return ErrnoError(EPERM, "Q_Key %#x has its top bit set, which needs CAP_NET_RAW",
                        attr->qkey);
    }
    return Run(found->emulator(), [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      return found->Modify(*attr, attr_mask);
    });
  });
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask, ibv_qp_init_attr* init_attr) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Qp * found, Find<Qp>(qp));
    FAUX_RETURN_IF_ERROR(CheckGiven(attr, "attr"));
    FAUX_RETURN_IF_ERROR(CheckGiven(init_attr, "init_attr"));
    const EmulatorLock lock(found->emulator());
    found->Query(*attr, *init_attr);
    if ((attr_mask & IBV_QP_STATE) != 0) qp->state = attr->qp_state;
    return absl::OkStatus();
  });
}

int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode op, uint32_t flags) {
  // IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS, and its answer for whole messages and aligned blocks.
  constexpr uint32_t kReturnCaps = 1;
  constexpr int kEveryCap = 3;
  return ReturnValue(__func__, 0, [&]() -> absl::StatusOr<int> {
    FAUX_ASSIGN_OR_RETURN(const Qp* found, Find<Qp>(qp));
    if ((flags & ~kReturnCaps) != 0 ||
        (op != IBV_WR_RDMA_WRITE && op != IBV_WR_RDMA_READ && op != IBV_WR_SEND))
      return 0;
    const EmulatorLock lock(found->emulator());
    if (!found->emulated().PromiseDataInOrder()) return 0;
    return flags == kReturnCaps ? kEveryCap : 1;
  });
}

int ibv_destroy_qp(ibv_qp* qp) {
  return ReturnErrno(__func__, [&] { return Destroy<Qp>(qp); });
}

int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, uint16_t lid) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Qp* found, Find<Qp>(qp));
    FAUX_RETURN_IF_ERROR(CheckGiven(gid, "gid"));
    const EmulatorLock lock(found->emulator());
    return found->owner().adapter().multicast_groups().Attach(found->emulated(), *gid, lid);
  });
}

int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, uint16_t /*lid*/) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Qp* found, Find<Qp>(qp));
    FAUX_RETURN_IF_ERROR(CheckGiven(gid, "gid"));
    const EmulatorLock lock(found->emulator());
    return found->owner().adapter().multicast_groups().Detach(found->emulated(), *gid);
  });
}

}  // extern "C"

}  // namespace fauxband::dropin
