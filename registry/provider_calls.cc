// The DAT calls that a provider answers.

#include "registry/dispatch.h"

namespace fauxband::registry {
extern "C" {

// Any object

DAT_RETURN dat_set_consumer_context(DAT_HANDLE handle, DAT_CONTEXT context) {
  return AnyObject(handle).Call(&DAT_PROVIDER::set_consumer_context_func, context);
}

DAT_RETURN dat_get_consumer_context(DAT_HANDLE handle, DAT_CONTEXT* context) {
  return AnyObject(handle).Call(&DAT_PROVIDER::get_consumer_context_func, context);
}

DAT_RETURN dat_get_handle_type(DAT_HANDLE handle, DAT_HANDLE_TYPE* type) {
  return AnyObject(handle).Call(&DAT_PROVIDER::get_handle_type_func, type);
}

// Adapters and protection zones

DAT_RETURN dat_ia_query(DAT_IA_HANDLE ia, DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask,
                        DAT_IA_ATTR* ia_attr, DAT_PROVIDER_ATTR_MASK provider_mask,
                        DAT_PROVIDER_ATTR* provider_attr) {
  return Ia(ia).Call(&DAT_PROVIDER::ia_query_func, async_evd, ia_mask, ia_attr, provider_mask,
                     provider_attr);
}

DAT_RETURN dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz) {
  return Ia(ia).Call(&DAT_PROVIDER::pz_create_func, pz);
}

DAT_RETURN dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param) {
  return Pz(pz).Call(&DAT_PROVIDER::pz_query_func, mask, param);
}

DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) { return Pz(pz).Call(&DAT_PROVIDER::pz_free_func); }

// Memory

DAT_RETURN dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION region,
                          DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS rights,
                          DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr, DAT_LMR_CONTEXT* lmr_context,
                          DAT_RMR_CONTEXT* rmr_context, DAT_VLEN* registered_length,
                          DAT_VADDR* registered_address) {
  return Ia(ia)
      .With(type == DAT_MEM_TYPE_LMR ? region.for_lmr_handle : nullptr, DAT_INVALID_HANDLE_LMR)
      .With(pz, DAT_INVALID_HANDLE_PZ)
      .Call(&DAT_PROVIDER::lmr_create_func, type, region, length, pz, rights, va_type, lmr,
            lmr_context, rmr_context, registered_length, registered_address);
}

DAT_RETURN dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param) {
  return Lmr(lmr).Call(&DAT_PROVIDER::lmr_query_func, mask, param);
}

DAT_RETURN dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                  DAT_VLEN count) {
  return Ia(ia).Call(&DAT_PROVIDER::lmr_sync_rdma_read_func, segments, count);
}

DAT_RETURN dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                   DAT_VLEN count) {
  return Ia(ia).Call(&DAT_PROVIDER::lmr_sync_rdma_write_func, segments, count);
}

DAT_RETURN dat_lmr_free(DAT_LMR_HANDLE lmr) { return Lmr(lmr).Call(&DAT_PROVIDER::lmr_free_func); }

DAT_RETURN dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return Pz(pz).Call(&DAT_PROVIDER::rmr_create_func, rmr);
}

DAT_RETURN dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr) {
  return Pz(pz).Call(&DAT_PROVIDER::rmr_create_for_ep_func, rmr);
}

DAT_RETURN dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param) {
  return Rmr(rmr).Call(&DAT_PROVIDER::rmr_query_func, mask, param);
}

DAT_RETURN dat_rmr_bind(DAT_RMR_HANDLE rmr, DAT_LMR_HANDLE lmr, const DAT_LMR_TRIPLET* range,
                        DAT_MEM_PRIV_FLAGS rights, DAT_VA_TYPE va_type, DAT_EP_HANDLE ep,
                        DAT_RMR_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                        DAT_RMR_CONTEXT* context) {
  return Rmr(rmr)
      .With(lmr, DAT_INVALID_HANDLE_LMR)
      .With(ep, DAT_INVALID_HANDLE_EP)
      .Call(&DAT_PROVIDER::rmr_bind_func, lmr, range, rights, va_type, ep, cookie, flags, context);
}

DAT_RETURN dat_rmr_free(DAT_RMR_HANDLE rmr) { return Rmr(rmr).Call(&DAT_PROVIDER::rmr_free_func); }

// Events

DAT_RETURN dat_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* cno) {
  return Ia(ia).Call(&DAT_PROVIDER::cno_create_func, agent, cno);
}

DAT_RETURN dat_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD* fd, DAT_CNO_HANDLE* cno) {
  return Ia(ia).Call(&DAT_PROVIDER::cno_fd_create_func, fd, cno);
}

DAT_RETURN dat_cno_modify_agent(DAT_CNO_HANDLE cno, DAT_OS_WAIT_PROXY_AGENT agent) {
  return Cno(cno).Call(&DAT_PROVIDER::cno_modify_agent_func, agent);
}

DAT_RETURN dat_cno_query(DAT_CNO_HANDLE cno, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* param) {
  return Cno(cno).Call(&DAT_PROVIDER::cno_query_func, mask, param);
}

DAT_RETURN dat_cno_wait(DAT_CNO_HANDLE cno, DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
  return Cno(cno).Call(&DAT_PROVIDER::cno_wait_func, timeout, evd);
}

DAT_RETURN dat_cno_trigger(DAT_CNO_HANDLE cno, DAT_EVD_HANDLE* evd) {
  return Cno(cno).Call(&DAT_PROVIDER::cno_trigger_func, evd);
}

DAT_RETURN dat_cno_free(DAT_CNO_HANDLE cno) { return Cno(cno).Call(&DAT_PROVIDER::cno_free_func); }

DAT_RETURN dat_evd_create(DAT_IA_HANDLE ia, DAT_COUNT length, DAT_CNO_HANDLE cno,
                          DAT_EVD_FLAGS flags, DAT_EVD_HANDLE* evd) {
  return Ia(ia)
      .With(cno, DAT_INVALID_HANDLE_CNO)
      .Call(&DAT_PROVIDER::evd_create_func, length, cno, flags, evd);
}

DAT_RETURN dat_evd_query(DAT_EVD_HANDLE evd, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* param) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_query_func, mask, param);
}

DAT_RETURN dat_evd_modify_cno(DAT_EVD_HANDLE evd, DAT_CNO_HANDLE cno) {
  return Evd(evd).With(cno, DAT_INVALID_HANDLE_CNO).Call(&DAT_PROVIDER::evd_modify_cno_func, cno);
}

DAT_RETURN dat_evd_enable(DAT_EVD_HANDLE evd) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_enable_func);
}

DAT_RETURN dat_evd_disable(DAT_EVD_HANDLE evd) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_disable_func);
}

DAT_RETURN dat_evd_set_unwaitable(DAT_EVD_HANDLE evd) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_set_unwaitable_func);
}

DAT_RETURN dat_evd_clear_unwaitable(DAT_EVD_HANDLE evd) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_clear_unwaitable_func);
}

DAT_RETURN dat_evd_resize(DAT_EVD_HANDLE evd, DAT_COUNT length) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_resize_func, length);
}

DAT_RETURN dat_evd_post_se(DAT_EVD_HANDLE evd, const DAT_EVENT* event) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_post_se_func, event);
}

DAT_RETURN dat_evd_dequeue(DAT_EVD_HANDLE evd, DAT_EVENT* event) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_dequeue_func, event);
}

DAT_RETURN dat_evd_wait(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout, DAT_COUNT threshold,
                        DAT_EVENT* event, DAT_COUNT* remaining) {
  return Evd(evd).Call(&DAT_PROVIDER::evd_wait_func, timeout, threshold, event, remaining);
}

DAT_RETURN dat_evd_free(DAT_EVD_HANDLE evd) { return Evd(evd).Call(&DAT_PROVIDER::evd_free_func); }

// Service points and connection requests

DAT_RETURN dat_psp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd,
                          DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return Ia(ia)
      .With(evd, DAT_INVALID_HANDLE_EVD_CR)
      .Call(&DAT_PROVIDER::psp_create_func, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_create_any(DAT_IA_HANDLE ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd,
                              DAT_PSP_FLAGS flags, DAT_PSP_HANDLE* psp) {
  return Ia(ia)
      .With(evd, DAT_INVALID_HANDLE_EVD_CR)
      .Call(&DAT_PROVIDER::psp_create_any_func, qualifier, evd, flags, psp);
}

DAT_RETURN dat_psp_query(DAT_PSP_HANDLE psp, DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* param) {
  return Psp(psp).Call(&DAT_PROVIDER::psp_query_func, mask, param);
}

DAT_RETURN dat_psp_free(DAT_PSP_HANDLE psp) { return Psp(psp).Call(&DAT_PROVIDER::psp_free_func); }

DAT_RETURN dat_rsp_create(DAT_IA_HANDLE ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep,
                          DAT_EVD_HANDLE evd, DAT_RSP_HANDLE* rsp) {
  return Ia(ia)
      .With(ep, DAT_INVALID_HANDLE_EP)
      .With(evd, DAT_INVALID_HANDLE_EVD_CR)
      .Call(&DAT_PROVIDER::rsp_create_func, qualifier, ep, evd, rsp);
}

DAT_RETURN dat_rsp_query(DAT_RSP_HANDLE rsp, DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* param) {
  return Rsp(rsp).Call(&DAT_PROVIDER::rsp_query_func, mask, param);
}

DAT_RETURN dat_rsp_free(DAT_RSP_HANDLE rsp) { return Rsp(rsp).Call(&DAT_PROVIDER::rsp_free_func); }

DAT_RETURN dat_csp_create(DAT_IA_HANDLE ia, DAT_COMM* comm, DAT_IA_ADDRESS_PTR address,
                          DAT_EVD_HANDLE evd, DAT_CSP_HANDLE* csp) {
  return Ia(ia)
      .With(evd, DAT_INVALID_HANDLE_EVD_CR)
      .Call(&DAT_PROVIDER::csp_create_func, comm, address, evd, csp);
}

DAT_RETURN dat_csp_query(DAT_CSP_HANDLE csp, DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* param) {
  return Csp(csp).Call(&DAT_PROVIDER::csp_query_func, mask, param);
}

DAT_RETURN dat_csp_free(DAT_CSP_HANDLE csp) { return Csp(csp).Call(&DAT_PROVIDER::csp_free_func); }

DAT_RETURN dat_cr_query(DAT_CR_HANDLE cr, DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* param) {
  return Cr(cr).Call(&DAT_PROVIDER::cr_query_func, mask, param);
}

DAT_RETURN dat_cr_accept(DAT_CR_HANDLE cr, DAT_EP_HANDLE ep, DAT_COUNT size, DAT_PVOID data) {
  return Cr(cr).With(ep, DAT_INVALID_HANDLE_EP).Call(&DAT_PROVIDER::cr_accept_func, ep, size, data);
}

DAT_RETURN dat_cr_reject(DAT_CR_HANDLE cr, DAT_COUNT size, DAT_PVOID data) {
  return Cr(cr).Call(&DAT_PROVIDER::cr_reject_func, size, data);
}

DAT_RETURN dat_cr_handoff(DAT_CR_HANDLE cr, DAT_CONN_QUAL qualifier) {
  return Cr(cr).Call(&DAT_PROVIDER::cr_handoff_func, qualifier);
}

// Endpoints

DAT_RETURN dat_ep_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                         const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep) {
  return Ia(ia)
      .With(pz, DAT_INVALID_HANDLE_PZ)
      .With(recv_evd, DAT_INVALID_HANDLE_EVD_RECV)
      .With(request_evd, DAT_INVALID_HANDLE_EVD_REQUEST)
      .With(connect_evd, DAT_INVALID_HANDLE_EVD_CONN)
      .Call(&DAT_PROVIDER::ep_create_func, pz, recv_evd, request_evd, connect_evd, attr, ep);
}

DAT_RETURN dat_ep_create_with_srq(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE recv_evd,
                                  DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                  DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attr, DAT_EP_HANDLE* ep) {
  return Ia(ia)
      .With(pz, DAT_INVALID_HANDLE_PZ)
      .With(recv_evd, DAT_INVALID_HANDLE_EVD_RECV)
      .With(request_evd, DAT_INVALID_HANDLE_EVD_REQUEST)
      .With(connect_evd, DAT_INVALID_HANDLE_EVD_CONN)
      .With(srq, DAT_INVALID_HANDLE_SRQ)
      .Call(&DAT_PROVIDER::ep_create_with_srq_func, pz, recv_evd, request_evd, connect_evd, srq,
            attr, ep);
}

DAT_RETURN dat_ep_query(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* param) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_query_func, mask, param);
}

DAT_RETURN dat_ep_modify(DAT_EP_HANDLE ep, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* param) {
  const auto changed = [&](DAT_EP_PARAM_MASK field, DAT_HANDLE DAT_EP_PARAM::*handle) {
    return param != nullptr && (mask & field) != 0 ? param->*handle : nullptr;
  };
  return Ep(ep)
      .With(changed(DAT_EP_FIELD_PZ_HANDLE, &DAT_EP_PARAM::pz_handle), DAT_INVALID_HANDLE_PZ)
      .With(changed(DAT_EP_FIELD_RECV_EVD_HANDLE, &DAT_EP_PARAM::recv_evd_handle),
            DAT_INVALID_HANDLE_EVD_RECV)
      .With(changed(DAT_EP_FIELD_REQUEST_EVD_HANDLE, &DAT_EP_PARAM::request_evd_handle),
            DAT_INVALID_HANDLE_EVD_REQUEST)
      .With(changed(DAT_EP_FIELD_CONNECT_EVD_HANDLE, &DAT_EP_PARAM::connect_evd_handle),
            DAT_INVALID_HANDLE_EVD_CONN)
      .Call(&DAT_PROVIDER::ep_modify_func, mask, param);
}

DAT_RETURN dat_ep_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_CONN_QUAL qualifier,
                          DAT_TIMEOUT timeout, DAT_COUNT size, DAT_PVOID data, DAT_QOS qos,
                          DAT_CONNECT_FLAGS flags) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_connect_func, address, qualifier, timeout, size, data, qos,
                     flags);
}

DAT_RETURN dat_ep_dup_connect(DAT_EP_HANDLE ep, DAT_EP_HANDLE model, DAT_TIMEOUT timeout,
                              DAT_COUNT size, DAT_PVOID data, DAT_QOS qos) {
  return Ep(ep)
      .With(model, DAT_INVALID_HANDLE_EP)
      .Call(&DAT_PROVIDER::ep_dup_connect_func, model, timeout, size, data, qos);
}

DAT_RETURN dat_ep_common_connect(DAT_EP_HANDLE ep, DAT_IA_ADDRESS_PTR address, DAT_TIMEOUT timeout,
                                 DAT_COUNT size, DAT_PVOID data) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_common_connect_func, address, timeout, size, data);
}

DAT_RETURN dat_ep_disconnect(DAT_EP_HANDLE ep, DAT_CLOSE_FLAGS flags) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_disconnect_func, flags);
}

DAT_RETURN dat_ep_reset(DAT_EP_HANDLE ep) { return Ep(ep).Call(&DAT_PROVIDER::ep_reset_func); }

DAT_RETURN dat_ep_get_status(DAT_EP_HANDLE ep, DAT_EP_STATE* state, DAT_BOOLEAN* recv_idle,
                             DAT_BOOLEAN* request_idle) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_get_status_func, state, recv_idle, request_idle);
}

DAT_RETURN dat_ep_recv_query(DAT_EP_HANDLE ep, DAT_COUNT* held, DAT_COUNT* span) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_recv_query_func, held, span);
}

DAT_RETURN dat_ep_set_watermark(DAT_EP_HANDLE ep, DAT_COUNT soft, DAT_COUNT hard) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_set_watermark_func, soft, hard);
}

DAT_RETURN dat_ep_free(DAT_EP_HANDLE ep) { return Ep(ep).Call(&DAT_PROVIDER::ep_free_func); }

// Data transfer

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_post_send_func, count, segments, cookie, flags);
}

DAT_RETURN dat_ep_post_send_with_invalidate(DAT_EP_HANDLE ep, DAT_COUNT count,
                                            DAT_LMR_TRIPLET* segments, DAT_DTO_COOKIE cookie,
                                            DAT_COMPLETION_FLAGS flags, DAT_BOOLEAN invalidate,
                                            DAT_RMR_CONTEXT context) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_post_send_with_invalidate_func, count, segments, cookie,
                     flags, invalidate, context);
}

DAT_RETURN dat_ep_post_recv(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_post_recv_func, count, segments, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_post_rdma_read_func, count, segments, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read_to_rmr(DAT_EP_HANDLE ep, const DAT_RMR_TRIPLET* local,
                                        DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                        DAT_COMPLETION_FLAGS flags) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_post_rdma_read_to_rmr_func, local, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
  return Ep(ep).Call(&DAT_PROVIDER::ep_post_rdma_write_func, count, segments, cookie, remote,
                     flags);
}

// Shared receive queues

DAT_RETURN dat_srq_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz, DAT_SRQ_ATTR* attr,
                          DAT_SRQ_HANDLE* srq) {
  return Ia(ia).With(pz, DAT_INVALID_HANDLE_PZ).Call(&DAT_PROVIDER::srq_create_func, pz, attr, srq);
}

DAT_RETURN dat_srq_query(DAT_SRQ_HANDLE srq, DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* param) {
  return Srq(srq).Call(&DAT_PROVIDER::srq_query_func, mask, param);
}

DAT_RETURN dat_srq_post_recv(DAT_SRQ_HANDLE srq, DAT_COUNT count, DAT_LMR_TRIPLET* segments,
                             DAT_DTO_COOKIE cookie) {
  return Srq(srq).Call(&DAT_PROVIDER::srq_post_recv_func, count, segments, cookie);
}

DAT_RETURN dat_srq_resize(DAT_SRQ_HANDLE srq, DAT_COUNT depth) {
  return Srq(srq).Call(&DAT_PROVIDER::srq_resize_func, depth);
}

DAT_RETURN dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT mark) {
  return Srq(srq).Call(&DAT_PROVIDER::srq_set_lw_func, mark);
}

DAT_RETURN dat_srq_free(DAT_SRQ_HANDLE srq) { return Srq(srq).Call(&DAT_PROVIDER::srq_free_func); }

}  // extern "C"
}  // namespace fauxband::registry
