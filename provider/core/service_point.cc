#include "provider/core/service_point.h"

#include "provider/core/connection_request.h"
#include "provider/core/endpoint.h"
#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

// PSP-2
EpSpec SpecMatching(const Ia& ia, const Arrival& arrival) {
  EpSpec spec = {.attributes = EpConfig::DefaultAttributes(ia)};
  if (arrival.is_datagram) spec.attributes.service_type = kDatagramService;
  spec.attributes.max_rdma_read_in =
      std::min<DAT_COUNT>(arrival.peer_initiator_depth, ia.limits().max_rdma_read_per_ep_in);
  spec.attributes.max_rdma_read_out =
      std::min<DAT_COUNT>(arrival.peer_responder_resources, ia.limits().max_rdma_read_per_ep_out);
  return spec;
}

bool IsReliableIp(const DAT_COMM& comm) {
  return (comm.domain == AF_INET || comm.domain == AF_INET6) &&
         (comm.type == SOCK_STREAM || comm.type == SOCK_SEQPACKET) &&
         (comm.protocol == 0 || comm.protocol == IPPROTO_TCP);
}

}  // namespace

ServicePoint::ServicePoint(Ia& ia, DAT_HANDLE_TYPE type, Evd& evd)
    : Object(ia, type), evd_(&evd), subscription_(ia.dispatcher(), *this) {}

ServicePoint::~ServicePoint() {
  if (listener_ != nullptr) ia().index().service_points.erase(listener_->port());
  if (reserved_ != nullptr) reserved_->Hold(DAT_EP_STATE_UNCONNECTED);
}

Evd* ServicePoint::FindEvd(const Ia& ia, DAT_EVD_HANDLE handle) {
  Evd* evd = ia.Find<Evd>(handle);
  return evd != nullptr && evd->takes(DAT_EVD_CR_FLAG) ? evd : nullptr;
}

DAT_RETURN ServicePoint::Listen(std::optional<DAT_CONN_QUAL> qualifier, DAT_RETURN_TYPE if_taken) {
  auto listener = ia().device().Listen(subscription_.tag(), qualifier ? PortFor(*qualifier) : 0);
  if (!listener.ok()) {
    ia().Destroy(*this);
    if (ErrnoOf(listener.status()) != EADDRINUSE) {
      return Refuse(listener.status(), DAT_RESOURCE_DEVICE);
    }
    return Error(qualifier ? if_taken : DAT_CONN_QUAL_UNAVAILABLE);
  }
  listener_ = *std::move(listener);
  qualifier_ = qualifier.value_or(listener_->port());
  ia().index().service_points[listener_->port()] = this;
  ia().counters().Count(DCNT_IA_CM_LISTEN);
  return kOk;
}

DAT_RETURN ServicePoint::Free() {
  ia().counters().Count(type() == Rsp::kType ? DCNT_IA_RSP_FREE : DCNT_IA_PSP_FREE);
  ia().Destroy(*this);
  return kOk;
}

// If the arrival cannot be delivered, destroying it here rejects the connection.
void ServicePoint::OnEvent(transport::Event& event) {
  Arrival arrival = {.connection = std::move(event.request),
                     .is_datagram = event.qp_type == IBV_QPT_UD,
                     .peer_responder_resources = event.peer_responder_resources,
                     .peer_initiator_depth = event.peer_initiator_depth};
  arrival.private_data.Assign(event.private_data,
                              ia().attributes().provider().max_private_data_size);
  ia().counters().Count(arrival.is_datagram ? DCNT_IA_CM_AH_REQ_RX : DCNT_IA_CM_REQ_RX);
  if (Deliver(arrival) == OutOf(DAT_RESOURCE_TEVD)) ia().counters().Count(DCNT_IA_CM_ERR_REQ_FULLQ);
}

DAT_RETURN ServicePoint::Deliver(Arrival& arrival) {
  if (spent_ || (reserved_ != nullptr && reserved_->is_datagram() != arrival.is_datagram)) {
    return BadArgument(DAT_INVALID_ARG2);
  }
  // PSP-1: the EVD's length is the backlog.
  if (evd_->full()) return OutOf(DAT_RESOURCE_TEVD);
  Endpoint* ep = creates_endpoints_ ? Endpoint::Make(ia(), SpecMatching(ia(), arrival)) : reserved_;
  if (creates_endpoints_ && ep == nullptr) return OutOf(DAT_RESOURCE_TEP);
  if (ep != nullptr) {
    ep->Hold(creates_endpoints_ ? DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING
                                : DAT_EP_STATE_PASSIVE_CONNECTION_PENDING,
             Peer::At(arrival.connection->remote_address()), qualifier_);
  }
  reserved_ = nullptr;
  spent_ = type() == Rsp::kType;

  const bool is_datagram = arrival.is_datagram;
  const auto& request = ia().Make<ConnectionRequest>(std::move(arrival), qualifier_, ep);
  DAT_EVENT event = {.event_number = DAT_CONNECTION_REQUEST_EVENT};
  event.event_data.cr_arrival_event_data = {.sp_handle = {handle()},
                                            .local_ia_address_ptr = ia().limits().ia_address_ptr,
                                            .conn_qual = qualifier_,
                                            .cr_handle = request.handle(),
                                            .truncate_flag = DAT_FALSE};
  if (is_datagram) {
    Extend(event, DAT_IB_UD_CONNECTION_REQUEST_EVENT, {.type = DAT_IB_UD_CONNECT_REQUEST});
  }
  ia().counters().Count(DCNT_IA_SP_CR);
  evd_->Post(event);
  return kOk;
}

DAT_RETURN Psp::Create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                       DAT_PSP_HANDLE* result) {
  return CreateAt(ia, qualifier, evd, flags, result);
}

DAT_RETURN Psp::CreateAny(Ia& ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                          DAT_PSP_HANDLE* result) {
  if (qualifier == nullptr) return BadArgument(DAT_INVALID_ARG2);
  FAUX_RETURN_IF_REFUSED(CreateAt(ia, std::nullopt, evd, flags, result));
  *qualifier = ia.Find<Psp>(*result)->qualifier();
  return kOk;
}

DAT_RETURN Psp::CreateAt(Ia& ia, std::optional<DAT_CONN_QUAL> qualifier, DAT_EVD_HANDLE evd_handle,
                         DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* result) {
  Evd* evd = FindEvd(ia, evd_handle);
  if (evd == nullptr) return BadHandle(DAT_INVALID_HANDLE_EVD_CR);
  if (flags != DAT_PSP_CONSUMER_FLAG && flags != DAT_PSP_PROVIDER_FLAG) {
    return BadArgument(DAT_INVALID_ARG4);
  }
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG5);
  Psp& psp = ia.Make<Psp>(*evd, flags);
  FAUX_RETURN_IF_REFUSED(psp.Listen(qualifier, DAT_CONN_QUAL_IN_USE));
  ia.counters().Count(qualifier ? DCNT_IA_PSP_CREATE : DCNT_IA_PSP_CREATE_ANY);
  *result = psp.handle();
  return kOk;
}

Psp::Psp(Ia& ia, Evd& evd, DAT_PSP_FLAGS flags) : ServicePoint(ia, kType, evd) {
  creates_endpoints_ = flags == DAT_PSP_PROVIDER_FLAG;
}

DAT_RETURN Psp::Query(DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* result) const {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_PSP_FIELD_ALL, result));
  *result = {ia().consumer_handle(), qualifier(), evd_->handle(),
             creates_endpoints_ ? DAT_PSP_PROVIDER_FLAG : DAT_PSP_CONSUMER_FLAG};
  return kOk;
}

DAT_RETURN Rsp::Create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep_handle,
                       DAT_EVD_HANDLE evd_handle, DAT_RSP_HANDLE* result) {
  auto* ep = ia.Find<Endpoint>(ep_handle);
  if (ep == nullptr && ep_handle != nullptr) return BadHandle(DAT_INVALID_HANDLE_EP);
  Evd* evd = FindEvd(ia, evd_handle);
  if (evd == nullptr) return BadHandle(DAT_INVALID_HANDLE_EVD_CR);
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG5);
  if (ep != nullptr && ep->state() != DAT_EP_STATE_UNCONNECTED) return ep->WrongState();
  Rsp& rsp = ia.Make<Rsp>(*evd, ep);
  FAUX_RETURN_IF_REFUSED(rsp.Listen(qualifier, DAT_CONN_QUAL_IN_USE));
  ia.counters().Count(DCNT_IA_RSP_CREATE);
  *result = rsp.handle();
  return kOk;
}

Rsp::Rsp(Ia& ia, Evd& evd, Endpoint* ep) : ServicePoint(ia, kType, evd), ep_(HandleOf(ep)) {
  reserved_ = ep;
  creates_endpoints_ = ep == nullptr;
  if (ep != nullptr) ep->Hold(DAT_EP_STATE_RESERVED);
}

DAT_RETURN Rsp::Query(DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* result) const {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_RSP_FIELD_ALL, result));
  *result = {ia().consumer_handle(), qualifier(), evd_->handle(), ep_};
  return kOk;
}

DAT_RETURN Csp::Create(Ia& ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR given, DAT_EVD_HANDLE evd_handle,
                       DAT_CSP_HANDLE* result) {
  if (comm == nullptr) return BadArgument(DAT_INVALID_ARG2);
  if (given == nullptr) return BadArgument(DAT_INVALID_ARG3);
  Evd* evd = FindEvd(ia, evd_handle);
  if (evd == nullptr) return BadHandle(DAT_INVALID_HANDLE_EVD_CR);
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG5);
  if (!IsReliableIp(*comm)) return Error(DAT_COMM_NOT_SUPPORTED);
  const std::optional<SocketAddress> address = SocketAddress::From(given);
  if (!address || !(address->is_wildcard() || address->SameHost(ia.info().address))) {
    return Error(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
  }
  Csp& csp = ia.Make<Csp>(*evd, *comm);
  std::optional<DAT_CONN_QUAL> port;
  if (address->port() != 0) port = address->port();
  FAUX_RETURN_IF_REFUSED(csp.Listen(port, DAT_PORT_IN_USE));
  csp.address_ = address->WithPort(csp.qualifier());
  ia.counters().Count(DCNT_IA_PSP_CREATE);
  *result = csp.handle();
  return kOk;
}

DAT_RETURN Csp::Query(DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* result) {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_CSP_FIELD_ALL, result));
  *result = {ia().consumer_handle(), &comm_, address_.get(), evd_->handle()};
  return kOk;
}

}  // namespace fauxband::provider
