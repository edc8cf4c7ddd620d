#include "provider/core/connection_request.h"

#include "provider/core/endpoint.h"
#include "provider/core/ia.h"
#include "provider/core/service_point.h"

namespace fauxband::provider {

ConnectionRequest::ConnectionRequest(Ia& ia, Arrival arrival, DAT_CONN_QUAL qualifier, Endpoint* ep)
    : Object(ia, kType),
      arrival_(std::move(arrival)),
      peer_(Peer::At(arrival_.connection->remote_address())),
      qualifier_(qualifier),
      ep_(ep) {}

// EP-SM-12
ConnectionRequest::~ConnectionRequest() {
  if (ep_ == nullptr) return;
  const bool is_ours = ep_->state() == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
  ep_->Hold(DAT_EP_STATE_UNCONNECTED);
  if (is_ours) ep_->Free();
}

DAT_RETURN ConnectionRequest::Query(DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* result) {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_CR_FIELD_ALL, result));
  *result = {.remote_ia_address_ptr = peer_.address.get(),
             .remote_port_qual = peer_.qualifier,
             .private_data_size = arrival_.private_data.size(),
             .private_data = arrival_.private_data.data(),
             .local_ep_handle = HandleOf(ep_)};
  return kOk;
}

DAT_RETURN ConnectionRequest::Accept(DAT_EP_HANDLE ep_handle, DAT_COUNT size, void* data) {
  Endpoint* ep = ep_ != nullptr ? ep_ : ia().Find<Endpoint>(ep_handle);
  if (ep == nullptr || (ep_ != nullptr && ep_handle != nullptr) ||
      ep->is_datagram() != arrival_.is_datagram || ep->config().pz() == nullptr ||
      ep->config().connect_evd() == nullptr) {
    return BadHandle(DAT_INVALID_HANDLE_EP);
  }
  FAUX_RETURN_IF_REFUSED(ia().CheckPrivateData(size, data, 3));
  const bool accepts_again = ep->is_datagram() && ep->state() == DAT_EP_STATE_CONNECTED;
  if (ep != ep_ && ep->state() != DAT_EP_STATE_UNCONNECTED && !accepts_again) {
    return ep->WrongState();
  }
  FAUX_RETURN_IF_REFUSED(
      ep->Accept(arrival_.connection, qualifier_, arrival_.private_data, PrivateData(size, data)));
  ep_ = nullptr;
  ia().counters().Count(DCNT_IA_SP_CR_ACCEPTED);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN ConnectionRequest::Reject(DAT_COUNT size, void* data) {
  FAUX_RETURN_IF_REFUSED(ia().CheckPrivateData(size, data, 2));
  arrival_.connection->Reject(PrivateData(size, data));
  ia().counters().Count(DCNT_IA_SP_CR_REJECTED);
  ia().counters().Count(DCNT_IA_CM_USER_REJ_TX);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN ConnectionRequest::Handoff(DAT_CONN_QUAL qualifier) {
  const auto& service_points = ia().index().service_points;
  const auto target = service_points.find(PortFor(qualifier));
  if (target == service_points.end() || target->second->qualifier() != qualifier) {
    return BadArgument(DAT_INVALID_ARG2);
  }
  FAUX_RETURN_IF_REFUSED(target->second->Deliver(arrival_));
  ia().Destroy(*this);
  return kOk;
}

}  // namespace fauxband::provider
