// The DAT 1.2 calls that 2.0 left alone, but for their return codes.

#include "registry/dat1/dat2.h"

namespace fauxband::v1 {

using dat1::Call;
using dat1::Dat2;

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return Call(&Dat2::dat_set_consumer_context, handle, context);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return Call(&Dat2::dat_get_consumer_context, handle, context);
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  return Call(&Dat2::dat_get_handle_type, handle, type);
}

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
  return Call(&Dat2::dat_pz_create, ia, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param) {
  return Call(&Dat2::dat_pz_query, pz, mask, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) { return Call(&Dat2::dat_pz_free, pz); }

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return Call(&Dat2::dat_rmr_create, pz, rmr);
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr) { return Call(&Dat2::dat_rmr_free, rmr); }

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
  return Call(&Dat2::dat_cno_create, ia, agent, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
  return Call(&Dat2::dat_cno_modify_agent, cno, agent);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  return Call(&Dat2::dat_cno_wait, cno, timeout, evd);
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno) { return Call(&Dat2::dat_cno_free, cno); }

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno,
                          DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* evd) {
  return Call(&Dat2::dat_evd_create, ia, length, cno, flags, evd);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param) {
  return Call(&Dat2::dat_evd_query, evd, mask, param);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) {
  return Call(&Dat2::dat_evd_modify_cno, evd, cno);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd) { return Call(&Dat2::dat_evd_enable, evd); }

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd) { return Call(&Dat2::dat_evd_disable, evd); }

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd) {
  return Call(&Dat2::dat_evd_set_unwaitable, evd);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd) {
  return Call(&Dat2::dat_evd_clear_unwaitable, evd);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT length) {
  return Call(&Dat2::dat_evd_resize, evd, length);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd) { return Call(&Dat2::dat_evd_free, evd); }

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* buffers, DAT_COUNT* span) {
  return Call(&Dat2::dat_ep_recv_query, ep, buffers, span);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard) {
  return Call(&Dat2::dat_ep_set_watermark, ep, soft, hard);
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep) { return Call(&Dat2::dat_ep_reset, ep); }

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) { return Call(&Dat2::dat_ep_free, ep); }

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                          DAT_TIMEOUT timeout, DAT_COUNT private_size, DAT_PVOID private_data,
                          DAT_QOS qos, DAT_CONNECT_FLAGS flags) {
  return Call(&Dat2::dat_ep_connect, ep, address, qualifier, timeout, private_size, private_data,
              qos, flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE model, DAT_TIMEOUT timeout,
                              DAT_COUNT private_size, DAT_PVOID private_data, DAT_QOS qos) {
  return Call(&Dat2::dat_ep_dup_connect, ep, model, timeout, private_size, private_data, qos);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
  return Call(&Dat2::dat_ep_disconnect, ep, flags);
}

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return Call(&Dat2::dat_psp_create, ia, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return Call(&Dat2::dat_psp_create_any, ia, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param) {
  return Call(&Dat2::dat_psp_query, psp, mask, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp) { return Call(&Dat2::dat_psp_free, psp); }

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp) {
  return Call(&Dat2::dat_rsp_create, ia, qualifier, ep, evd, rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param) {
  return Call(&Dat2::dat_rsp_query, rsp, mask, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp) { return Call(&Dat2::dat_rsp_free, rsp); }

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param) {
  return Call(&Dat2::dat_cr_query, cr, mask, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT private_size,
                         DAT_PVOID private_data) {
  return Call(&Dat2::dat_cr_accept, cr, ep, private_size, private_data);
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) {
  return Call(&Dat2::dat_cr_handoff, cr, qualifier);
}

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attr,
                          DAT_SRQ_HANDLE* srq) {
  return Call(&Dat2::dat_srq_create, ia, pz, attr, srq);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT depth) {
  return Call(&Dat2::dat_srq_resize, srq, depth);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT low_watermark) {
  return Call(&Dat2::dat_srq_set_lw, srq, low_watermark);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq) { return Call(&Dat2::dat_srq_free, srq); }

}  // namespace fauxband::v1
