#include "dropin/verbs/shared_receive_queue.h"

#include "dropin/verbs/posting.h"

namespace fauxband::dropin {

absl::Status Srq::Init(Pd& domain, void* user_context, const ibv_srq_attr& attributes) {
  const auto on_event = [this](ibv_event_type type) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (!dying()) owner().Queue({{{.srq = abi()}, type}, this});
  };
  FAUX_ASSIGN_OR_RETURN(
      srq_, emu::SharedReceiveQueue::Create(domain.emulated(), {.depth = attributes.max_wr,
                                                                .max_segments = attributes.max_sge,
                                                                .on_event = on_event}));
  IssueHandle(handle);
  pd = domain.abi();
  srq_context = user_context;
  return absl::OkStatus();
}

absl::StatusOr<ibv_srq*> CreateSrq(const ibv_srq_init_attr_ex& attributes, ibv_srq_attr& granted) {
  const uint32_t mask = attributes.comp_mask;
  if (mask >= IBV_SRQ_INIT_ATTR_RESERVED || (mask & IBV_SRQ_INIT_ATTR_PD) == 0) {
    return ErrnoError(EINVAL, "comp_mask %#x has unknown bits, or lacks the PD", mask);
  }
  if ((mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 && attributes.srq_type != IBV_SRQT_BASIC) {
    return Lacks("XRC or tag matching");
  }
  FAUX_ASSIGN_OR_RETURN(Pd * domain, Find<Pd>(attributes.pd));
  FAUX_ASSIGN_OR_RETURN(
      Srq * srq, Create<Srq>(domain->owner(), *domain, attributes.srq_context, attributes.attr));
  const EmulatorLock lock(srq->emulator());
  granted.max_wr = srq->emulated().attributes().max_wr;
  granted.max_sge = srq->emulated().attributes().max_sge;
  return srq;
}

ibv_srq_init_attr_ex Extended(const ibv_srq_init_attr& attributes, ibv_pd* pd) {
  return {.srq_context = attributes.srq_context,
          .attr = attributes.attr,
          .comp_mask = IBV_SRQ_INIT_ATTR_PD,
          .pd = pd};
}

void AddSrqCalls(verbs_context& verbs) {
  verbs.context.ops.post_srq_recv = [](ibv_srq* srq, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
    const Srq& queue = *static_cast<Srq*>(srq);
    return PostChain("ibv_post_srq_recv", queue, wr, bad_wr,
                     [&](const ibv_recv_wr& request) { return queue.emulated().Post(request); });
  };
  verbs.create_srq_ex = [](ibv_context*, ibv_srq_init_attr_ex* attributes) {
    return ReturnPointer("ibv_create_srq_ex",
                         [&] { return CreateSrq(*attributes, attributes->attr); });
  };
}

extern "C" {

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_srq*> {
    FAUX_RETURN_IF_ERROR(CheckGiven(srq_init_attr, "srq_init_attr"));
    return CreateSrq(Extended(*srq_init_attr, pd), srq_init_attr->attr);
  });
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Srq* queue, Find<Srq>(srq));
    FAUX_RETURN_IF_ERROR(CheckGiven(srq_attr, "srq_attr"));
    const EmulatorLock lock(queue->emulator());
    return queue->emulated().Modify(*srq_attr, srq_attr_mask);
  });
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Srq* queue, Find<Srq>(srq));
    FAUX_RETURN_IF_ERROR(CheckGiven(srq_attr, "srq_attr"));
    const EmulatorLock lock(queue->emulator());
    *srq_attr = queue->emulated().attributes();
    return absl::OkStatus();
  });
}

int ibv_destroy_srq(ibv_srq* srq) {
  return ReturnErrno(__func__, [&] { return Destroy<Srq>(srq); });
}

}  // extern "C"

}  // namespace fauxband::dropin
