#include "bench/dat_adapter.h"

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>

#include "bench/team.h"

namespace fauxband::bench {

void Check(DAT_RETURN result, const char* call) {
  if (result == DAT_SUCCESS) return;
  const char* type = "";
  const char* subtype = "";
  dat_strerror(result, &type, &subtype);
  std::fprintf(stderr, "%s: %s gave %s %s\n", program_invocation_short_name, call, type, subtype);
  _exit(1);
}

DAT_EVENT Await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  Check(dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more), "dat_evd_wait");
  Need(event.event_number == number, "getting the expected event");
  return event;
}

DatAdapter::DatAdapter(char* name, DAT_COUNT connections) {
  const DAT_COUNT evd_length = 62 + 2 * connections;
  DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
  // The reference provider's entries are not thread-safe, and ours come in both kinds.
  Check(
      dat_ia_openv(name, evd_length, &async, &ia_, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_FALSE),
      "dat_ia_open");
  DAT_IA_ATTR attributes;
  Check(dat_ia_query(ia_, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr), "dat_ia_query");
  address_ = attributes.ia_address_ptr;
  Check(dat_pz_create(ia_, &pz_), "dat_pz_create");
  const auto create_evd = [&](DAT_EVD_FLAGS flags, DAT_EVD_HANDLE& evd) {
    Check(dat_evd_create(ia_, evd_length, DAT_HANDLE_NULL, flags, &evd), "dat_evd_create");
  };
  create_evd(DAT_EVD_CR_FLAG, requests_);
  create_evd(DAT_EVD_CONNECTION_FLAG, connections_);
  create_evd(DAT_EVD_DTO_FLAG, transfers_);
}

DatAdapter::~DatAdapter() { Check(dat_ia_close(ia_, DAT_CLOSE_ABRUPT_FLAG), "dat_ia_close"); }

DAT_EP_HANDLE DatAdapter::CreateEp(DAT_COUNT depth) const {
  DAT_EP_ATTR attributes = {.service_type = DAT_SERVICE_TYPE_RC,
                            .max_message_size = sizeof(uint64_t),
                            .max_recv_dtos = depth,
                            .max_request_dtos = depth,
                            .max_recv_iov = 1,
                            .max_request_iov = 1};
  DAT_EP_HANDLE ep = DAT_HANDLE_NULL;
  Check(dat_ep_create(ia_, pz_, transfers_, transfers_, connections_, &attributes, &ep),
        "dat_ep_create");
  return ep;
}

DAT_LMR_CONTEXT DatAdapter::Register(void* memory, DAT_VLEN size) const {
  DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
  DAT_LMR_CONTEXT context = 0;
  Check(dat_lmr_create(ia_, DAT_MEM_TYPE_VIRTUAL, {.for_va = memory}, size, pz_,
                       DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &context, nullptr, nullptr,
                       nullptr),
        "dat_lmr_create");
  return context;
}

DAT_CONN_QUAL DatAdapter::Listen() const {
  DAT_CONN_QUAL qualifier = 0;
  DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
  Check(dat_psp_create_any(ia_, &qualifier, requests_, DAT_PSP_CONSUMER_FLAG, &psp),
        "dat_psp_create_any");
  return qualifier;
}

void DatAdapter::AcceptNext(DAT_EP_HANDLE ep) const {
  const DAT_EVENT request = Await(requests_, DAT_CONNECTION_REQUEST_EVENT);
  Check(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, ep, 0, nullptr),
        "dat_cr_accept");
}

void DatAdapter::Connect(DAT_EP_HANDLE ep, DAT_CONN_QUAL qualifier) const {
  Check(dat_ep_connect(ep, address_, qualifier, DAT_TIMEOUT_INFINITE, 0, nullptr,
                       DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
        "dat_ep_connect");
}

}  // namespace fauxband::bench
