// The calls that make an id's QP, CQs and SRQ, alone or together with the id.

#include <rdma/rdma_verbs.h>

#include "absl/cleanup/cleanup.h"
#include "dropin/cm/id.h"
#include "dropin/verbs/completion_queue.h"
#include "dropin/verbs/shared_receive_queue.h"

namespace fauxband::dropin {
namespace {

// `given`, or else the id's own.
absl::StatusOr<ibv_pd*> ChoosePd(const Id& id, ibv_pd* given) {
  if (id.verbs == nullptr) return ErrnoError(EINVAL, "the id is bound to no device");
  FAUX_ASSIGN_OR_RETURN(Pd * pd, Find<Pd>(given != nullptr ? given : id.pd));
  if (pd->context == id.verbs) return pd;
  return ErrnoError(EINVAL, "the PD must be made from the id's own context, id->verbs");
}

// Gives the id a CQ and a channel of its own, unless the program has named a CQ in `chosen`.
absl::Status ProvideCq(Id& id, uint32_t depth, ibv_cq*& chosen, ibv_cq*& own,
                       ibv_comp_channel*& own_channel) {
  if (chosen != nullptr) return absl::OkStatus();
  FAUX_ASSIGN_OR_RETURN(Context * context, Find<Context>(id.verbs));
  FAUX_ASSIGN_OR_RETURN(own_channel, Create<CompletionChannel>(*context));
  FAUX_ASSIGN_OR_RETURN(Cq * cq, CreateCq(*context, {.cqe = std::max(depth, 1U),
                                                     .cq_context = static_cast<rdma_cm_id*>(&id),
                                                     .channel = own_channel}));
  chosen = own = cq->abi();
  return absl::OkStatus();
}

// Leaves `field` null, unless that fails.
template <typename T, typename Abi>
absl::Status DestroyField(Abi*& field) {
  if (field != nullptr) FAUX_RETURN_IF_ERROR(Destroy<T>(field));
  field = nullptr;
  return absl::OkStatus();
}

absl::Status DestroyQp(Id& id) {
  FAUX_RETURN_IF_ERROR(DestroyField<Qp>(id.qp));
  FAUX_RETURN_IF_ERROR(DestroyField<Cq>(id.send_cq));
  FAUX_RETURN_IF_ERROR(DestroyField<Cq>(id.recv_cq));
  FAUX_RETURN_IF_ERROR(DestroyField<CompletionChannel>(id.send_cq_channel));
  return DestroyField<CompletionChannel>(id.recv_cq_channel);
}

// A datagram QP goes all the way to RTS. The others stay in INIT until they are connected.
absl::Status StartQp(Id& id, Qp& qp) {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    FAUX_ASSIGN_OR_RETURN(const emu::QpChange change, id.AttributesFor(state));
    FAUX_RETURN_IF_ERROR(Run(id.emulator(), [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
      return qp.Modify(change.attributes, change.mask);
    }));
    if (id.qp_type != IBV_QPT_UD) break;
  }
  return absl::OkStatus();
}

// Leaves in `attributes` what the QP was made with.
absl::Status CreateQpFor(Id& id, ibv_qp_init_attr_ex& attributes) {
  if (id.qp != nullptr) return ErrnoError(EINVAL, "the id has a QP already");
  ibv_qp_init_attr_ex wanted = attributes;
  const bool names_pd = (wanted.comp_mask & IBV_QP_INIT_ATTR_PD) != 0;
  FAUX_ASSIGN_OR_RETURN(wanted.pd, ChoosePd(id, names_pd ? wanted.pd : nullptr));
  wanted.comp_mask |= IBV_QP_INIT_ATTR_PD;
  if (wanted.srq == nullptr) wanted.srq = id.srq;

  absl::Cleanup undo = [&] { DestroyQp(id).IgnoreError(); };
  FAUX_RETURN_IF_ERROR(
      ProvideCq(id, wanted.cap.max_send_wr, wanted.send_cq, id.send_cq, id.send_cq_channel));
  FAUX_RETURN_IF_ERROR(
      ProvideCq(id, wanted.cap.max_recv_wr, wanted.recv_cq, id.recv_cq, id.recv_cq_channel));
  FAUX_ASSIGN_OR_RETURN(Qp * qp, CreateQp(wanted));
  id.qp = qp->abi();
  FAUX_RETURN_IF_ERROR(StartQp(id, *qp));
  std::move(undo).Cancel();
  id.pd = wanted.pd;
  attributes = wanted;
  return absl::OkStatus();
}

absl::Status CreateQpFor(Id& id, ibv_pd* pd, ibv_qp_init_attr& attributes) {
  ibv_qp_init_attr_ex extended = Extended(attributes, pd);
  FAUX_RETURN_IF_ERROR(CreateQpFor(id, extended));
  attributes.send_cq = extended.send_cq;
  attributes.recv_cq = extended.recv_cq;
  attributes.srq = extended.srq;
  attributes.cap = extended.cap;
  return absl::OkStatus();
}

absl::Status CreateSrqFor(Id& id, ibv_srq_init_attr_ex attributes, ibv_srq_attr& granted) {
  if (id.srq != nullptr) return ErrnoError(EINVAL, "the id has an SRQ already");
  const bool names_pd = (attributes.comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0;
  FAUX_ASSIGN_OR_RETURN(attributes.pd, ChoosePd(id, names_pd ? attributes.pd : nullptr));
  attributes.comp_mask |= IBV_SRQ_INIT_ATTR_PD;
  FAUX_ASSIGN_OR_RETURN(id.srq, CreateSrq(attributes, granted));
  id.pd = attributes.pd;
  return absl::OkStatus();
}

absl::Status SetUpEndpoint(Id& id, const rdma_addrinfo& info, ibv_pd* pd,
                           ibv_qp_init_attr* attributes) {
  if (info.ai_qp_type != IBV_QPT_RC && info.ai_qp_type != IBV_QPT_UC &&
      info.ai_qp_type != IBV_QPT_UD) {
    return ErrnoError(EOPNOTSUPP, "the device has no QPs of type %d", info.ai_qp_type);
  }
  id.qp_type = static_cast<ibv_qp_type>(info.ai_qp_type);
  if (attributes != nullptr) attributes->qp_type = id.qp_type;
  if ((info.ai_flags & RAI_PASSIVE) != 0) {
    FAUX_RETURN_IF_ERROR(id.Bind(info.ai_src_addr));
    if (pd != nullptr) id.pd = pd;
    if (attributes != nullptr) id.qp_for_requests() = *attributes;
    return absl::OkStatus();
  }
  FAUX_RETURN_IF_ERROR(id.ResolveAddress(info.ai_src_addr, info.ai_dst_addr));
  FAUX_RETURN_IF_ERROR(id.ResolveRoute());
  return attributes != nullptr ? CreateQpFor(id, pd, *attributes) : absl::OkStatus();
}

// Gives the program the new id if `status` is good, and otherwise destroys it.
absl::Status HandOver(Id& id, const absl::Status& status, rdma_cm_id** place) {
  if (status.ok()) {
    *place = &id;
  } else {
    id.Destroy().IgnoreError();
  }
  return status;
}

}  // namespace

extern "C" {

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  return CallOnId(__func__, id, [&](Id& found) -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(qp_init_attr, "qp_init_attr"));
    return CreateQpFor(found, pd, *qp_init_attr);
  });
}

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  return CallOnId(__func__, id, [&](Id& found) -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(qp_init_attr, "qp_init_attr"));
    return CreateQpFor(found, *qp_init_attr);
  });
}

// In librdmacm this and rdma_destroy_srq need nothing of the kernel's id.
void rdma_destroy_qp(rdma_cm_id* id) { CallOnId(__func__, id, DestroyQp, Dying::kFound); }

int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr) {
  return CallOnId(__func__, id, [&](Id& found) -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(attr, "attr"));
    return CreateSrqFor(found, Extended(*attr, pd), attr->attr);
  });
}

int rdma_create_srq_ex(rdma_cm_id* id, ibv_srq_init_attr_ex* attr) {
  return CallOnId(__func__, id, [&](Id& found) -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(attr, "attr"));
    return CreateSrqFor(found, *attr, attr->attr);
  });
}

void rdma_destroy_srq(rdma_cm_id* id) {
  CallOnId(
      __func__, id, [](Id& found) { return DestroyField<Srq>(found.srq); }, Dying::kFound);
}

int rdma_create_ep(rdma_cm_id** id, rdma_addrinfo* res, ibv_pd* pd,
                   ibv_qp_init_attr* qp_init_attr) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(id, "id"));
    FAUX_RETURN_IF_ERROR(CheckGiven(res, "res"));
    FAUX_ASSIGN_OR_RETURN(Id * made, Id::Create(nullptr, nullptr, res->ai_port_space));
    return HandOver(*made, SetUpEndpoint(*made, *res, pd, qp_init_attr), id);
  });
}

int rdma_get_request(rdma_cm_id* listen, rdma_cm_id** id) {
  return CallOnId(__func__, listen, [&](Id& listener) -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(id, "id"));
    FAUX_ASSIGN_OR_RETURN(Id * passive, listener.GetRequest());
    std::optional<ibv_qp_init_attr> attributes = listener.qp_for_requests();
    return HandOver(*passive,
                    attributes ? CreateQpFor(*passive, listener.pd, *attributes) : absl::OkStatus(),
                    id);
  });
}

void rdma_destroy_ep(rdma_cm_id* id) {
  CallOnId(__func__, id, [](Id& found) -> absl::Status {
    FAUX_RETURN_IF_ERROR(DestroyQp(found));
    FAUX_RETURN_IF_ERROR(DestroyField<Srq>(found.srq));
    return found.Destroy();
  });
}

}  // extern "C"

}  // namespace fauxband::dropin
