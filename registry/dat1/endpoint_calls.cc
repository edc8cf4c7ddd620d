// The DAT 1.2 calls on endpoints and their events, where 2.0 changed the structures.

#include "registry/dat1/dat2.h"
#include "registry/dat1/structures.h"

namespace fauxband::v1 {
namespace {

using dat1::BadArgumentV1;
using dat1::Call;
using dat1::Dat2;

// Both ways of making an endpoint take its attributes and its handle last.
template <typename Entry, typename... Handles>
DAT_RETURN CreateEp(Entry entry, const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep, Handles... handles) {
  if (attr == nullptr) return Call(entry, handles..., nullptr, ep);
  const std::optional<::DAT_EP_ATTR> converted = dat1::ToV2(*attr);
  if (!converted.has_value()) return BadArgumentV1(sizeof...(handles) + 1);
  return Call(entry, handles..., &*converted, ep);
}

}  // namespace

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param) {
  return dat1::Query(&Dat2::dat_cno_query, cno, dat1::CnoMaskToV2(mask), param, dat1::ToV1);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
  if (event == nullptr) return Call(&Dat2::dat_evd_post_se, evd, nullptr);
  ::DAT_EVENT converted = {};
  dat1::Copy(converted.event_number, event->event_number);
  dat1::Copy(converted.event_data.software_event_data, event->event_data.software_event_data);
  return Call(&Dat2::dat_evd_post_se, evd, &converted);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  if (event == nullptr) return Call(&Dat2::dat_evd_dequeue, evd, nullptr);
  ::DAT_EVENT taken = {};
  const DAT_RETURN code = Call(&Dat2::dat_evd_dequeue, evd, &taken);
  if (code == DAT_SUCCESS) *event = dat1::ToV1(taken);
  return code;
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining) {
  if (event == nullptr)
    return Call(&Dat2::dat_evd_wait, evd, timeout, threshold, nullptr, remaining);
  ::DAT_EVENT taken = {};
  const DAT_RETURN code = Call(&Dat2::dat_evd_wait, evd, timeout, threshold, &taken, remaining);
  if (code == DAT_SUCCESS) *event = dat1::ToV1(taken);
  return code;
}

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep) {
  return CreateEp(&Dat2::dat_ep_create, attr, ep, ia, pz, receive_evd, request_evd, connect_evd);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep) {
  return CreateEp(&Dat2::dat_ep_create_with_srq, attr, ep, ia, pz, receive_evd, request_evd,
                  connect_evd, srq);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param) {
  return dat1::Query(&Dat2::dat_ep_query, ep, dat1::EpMaskToV2(mask), param, dat1::ToV1);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
  const std::optional<uint64_t> fields = dat1::EpMaskToV2(mask);
  if (!fields.has_value()) return BadArgumentV1(2);
  if (param == nullptr) return Call(&Dat2::dat_ep_modify, ep, *fields, nullptr);
  const std::optional<::DAT_EP_PARAM> converted = dat1::ToV2(*param, *fields);
  if (!converted.has_value()) return BadArgumentV1(3);
  return Call(&Dat2::dat_ep_modify, ep, *fields, &*converted);
}

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle,
                             DAT_BOOLEAN* requests_idle) {
  ::DAT_EP_STATE found = {};
  const DAT_RETURN code = Call(&Dat2::dat_ep_get_status, ep, &found, receives_idle, requests_idle);
  if (code == DAT_SUCCESS && state != nullptr) *state = dat1::ToV1(found);
  return code;
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr) { return Call(&Dat2::dat_cr_reject, cr, 0, nullptr); }

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
  return dat1::Query(&Dat2::dat_srq_query, srq, mask, param, dat1::ToV1);
}

}  // namespace fauxband::v1
