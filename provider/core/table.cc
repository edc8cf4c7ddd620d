// The provider's C interface: two exported functions, and the table that they register.

#include <cstring>

#include "provider/core/cno.h"
#include "provider/core/connection_request.h"
#include "provider/core/endpoint.h"
#include "provider/core/entry.h"
#include "provider/core/extensions.h"
#include "provider/core/ia.h"
#include "provider/core/lmr.h"
#include "provider/core/posts.h"
#include "provider/core/rmr.h"
#include "provider/core/service_point.h"

namespace fauxband::provider {
namespace {

DAT_RETURN TryToOpenIa(char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                       DAT_IA_HANDLE* result) {
  if (name == nullptr || strnlen(name, DAT_NAME_MAX_LENGTH) == DAT_NAME_MAX_LENGTH) {
    return BadArgument(DAT_INVALID_ARG1);
  }
  Provider* provider = Provider::Named(name);
  if (provider == nullptr) return Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
  return WithLock(*provider, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return Ia::Open(*provider, async_length, async_evd, result);
  });
}

DAT_RETURN OpenIa(char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                  DAT_IA_HANDLE* result) {
  return Explained("dat_ia_open", TryToOpenIa(name, async_length, async_evd, result));
}

// With no high availability, no IA is related to another.
DAT_RETURN IsRelated(Ia& /*ia*/, const char* name, DAT_BOOLEAN* related) {
  if (name == nullptr) return BadArgument(DAT_INVALID_ARG2);
  if (related == nullptr) return BadArgument(DAT_INVALID_ARG3);
  *related = DAT_FALSE;
  return kOk;
}

using Cr = ConnectionRequest;
using Ep = Endpoint;

constexpr DAT_PROVIDER kTable = {
    .ia_open_func = OpenIa,
    .ia_query_func = Entry<"dat_ia_query", Ia, &Ia::Query>,
    .ia_close_func = Entry<"dat_ia_close", Ia, &Ia::Close>,
    .set_consumer_context_func = Entry<"dat_set_consumer_context", Object, &Object::SetContext>,
    .get_consumer_context_func = Entry<"dat_get_consumer_context", Object, &Object::GetContext>,
    .get_handle_type_func = Entry<"dat_get_handle_type", Object, &Object::GetType>,
    .cno_create_func = Entry<"dat_cno_create", Ia, &Cno::Create>,
    .cno_modify_agent_func = Entry<"dat_cno_modify_agent", Cno, &Cno::ModifyAgent>,
    .cno_query_func = Entry<"dat_cno_query", Cno, &Cno::Query>,
    .cno_free_func = Entry<"dat_cno_free", Cno, &Cno::Free>,
    .cno_wait_func = Entry<"dat_cno_wait", Cno, &Cno::Wait>,
    .cr_query_func = Entry<"dat_cr_query", Cr, &Cr::Query>,
    .cr_accept_func = Entry<"dat_cr_accept", Cr, &Cr::Accept>,
    .cr_reject_func = Entry<"dat_cr_reject", Cr, &Cr::Reject>,
    .cr_handoff_func = Entry<"dat_cr_handoff", Cr, &Cr::Handoff>,
    .evd_create_func = Entry<"dat_evd_create", Ia, &Evd::Create>,
    .evd_query_func = Entry<"dat_evd_query", Evd, &Evd::Query>,
    .evd_modify_cno_func = Entry<"dat_evd_modify_cno", Evd, &Evd::ModifyCno>,
    .evd_enable_func = Entry<"dat_evd_enable", Evd, &Evd::Enable>,
    .evd_disable_func = Entry<"dat_evd_disable", Evd, &Evd::Disable>,
    .evd_wait_func = HotEntry<"dat_evd_wait", Evd, &Evd::Wait>,
    .evd_resize_func = Entry<"dat_evd_resize", Evd, &Evd::Resize>,
    .evd_post_se_func = Entry<"dat_evd_post_se", Evd, &Evd::PostSoftwareEvent>,
    .evd_dequeue_func = HotEntry<"dat_evd_dequeue", Evd, &Evd::Dequeue>,
    .evd_free_func = Entry<"dat_evd_free", Evd, &Evd::Free>,
    .ep_create_func = Entry<"dat_ep_create", Ia, &Ep::Create>,
    .ep_query_func = Entry<"dat_ep_query", Ep, &Ep::Query>,
    .ep_modify_func = Entry<"dat_ep_modify", Ep, &Ep::Modify>,
    .ep_connect_func = Entry<"dat_ep_connect", Ep, &Ep::Connect>,
    .ep_dup_connect_func = Entry<"dat_ep_dup_connect", Ep, &Ep::DupConnect>,
    .ep_disconnect_func = Entry<"dat_ep_disconnect", Ep, &Ep::Disconnect>,
    .ep_post_send_func = HotEntry<"dat_ep_post_send", Ep, &PostSend>,
    .ep_post_recv_func = HotEntry<"dat_ep_post_recv", Ep, &PostReceive>,
    .ep_post_rdma_read_func = HotEntry<"dat_ep_post_rdma_read", Ep, &PostRead>,
    .ep_post_rdma_write_func = HotEntry<"dat_ep_post_rdma_write", Ep, &PostWrite>,
    .ep_get_status_func = Entry<"dat_ep_get_status", Ep, &Ep::GetStatus>,
    .ep_free_func = Entry<"dat_ep_free", Ep, &Ep::Free>,
    .lmr_create_func = Entry<"dat_lmr_create", Ia, &Lmr::Create>,
    .lmr_query_func = Entry<"dat_lmr_query", Lmr, &Lmr::Query>,
    .lmr_free_func = Entry<"dat_lmr_free", Lmr, &Lmr::Free>,
    .rmr_create_func = Entry<"dat_rmr_create", Pz, &Rmr::Create>,
    .rmr_query_func = Entry<"dat_rmr_query", Rmr, &Rmr::Query>,
    .rmr_bind_func = Entry<"dat_rmr_bind", Rmr, &Rmr::Bind>,
    .rmr_free_func = Entry<"dat_rmr_free", Rmr, &Rmr::Free>,
    .psp_create_func = Entry<"dat_psp_create", Ia, &Psp::Create>,
    .psp_query_func = Entry<"dat_psp_query", Psp, &Psp::Query>,
    .psp_free_func = Entry<"dat_psp_free", Psp, &Psp::Free>,
    .rsp_create_func = Entry<"dat_rsp_create", Ia, &Rsp::Create>,
    .rsp_query_func = Entry<"dat_rsp_query", Rsp, &Rsp::Query>,
    .rsp_free_func = Entry<"dat_rsp_free", Rsp, &Rsp::Free>,
    .pz_create_func = Entry<"dat_pz_create", Ia, &Pz::Create>,
    .pz_query_func = Entry<"dat_pz_query", Pz, &Pz::Query>,
    .pz_free_func = Entry<"dat_pz_free", Pz, &Pz::Free>,
    .psp_create_any_func = Entry<"dat_psp_create_any", Ia, &Psp::CreateAny>,
    .ep_reset_func = Entry<"dat_ep_reset", Ep, &Ep::Reset>,
    .evd_set_unwaitable_func = Entry<"dat_evd_set_unwaitable", Evd, &Evd::SetUnwaitable>,
    .evd_clear_unwaitable_func = Entry<"dat_evd_clear_unwaitable", Evd, &Evd::ClearUnwaitable>,
    .lmr_sync_rdma_read_func = Entry<"dat_lmr_sync_rdma_read", Ia, &Lmr::Sync>,
    .lmr_sync_rdma_write_func = Entry<"dat_lmr_sync_rdma_write", Ia, &Lmr::Sync>,
    .ep_create_with_srq_func = Entry<"dat_ep_create_with_srq", Ia, &Ep::CreateWithSrq>,
    .ep_recv_query_func = Entry<"dat_ep_recv_query", Ep, &Ep::QueryReceives>,
    .ep_set_watermark_func = Entry<"dat_ep_set_watermark", Ep, &Ep::SetWatermark>,
    .srq_create_func = Entry<"dat_srq_create", Ia, &Srq::Create>,
    .srq_free_func = Entry<"dat_srq_free", Srq, &Srq::Free>,
    .srq_post_recv_func = HotEntry<"dat_srq_post_recv", Srq, &Srq::Post>,
    .srq_query_func = Entry<"dat_srq_query", Srq, &Srq::Query>,
    .srq_resize_func = Entry<"dat_srq_resize", Srq, &Srq::Resize>,
    .srq_set_lw_func = Entry<"dat_srq_set_lw", Srq, &Srq::SetLowWatermark>,
    .csp_create_func = Entry<"dat_csp_create", Ia, &Csp::Create>,
    .csp_query_func = Entry<"dat_csp_query", Csp, &Csp::Query>,
    .csp_free_func = Entry<"dat_csp_free", Csp, &Csp::Free>,
    .ep_common_connect_func = Entry<"dat_ep_common_connect", Ep, &Ep::CommonConnect>,
    .rmr_create_for_ep_func = Entry<"dat_rmr_create_for_ep", Pz, &Rmr::CreateForEp>,
    .ep_post_send_with_invalidate_func =
        Entry<"dat_ep_post_send_with_invalidate", Ep, &PostSendWithInvalidate>,
    .ep_post_rdma_read_to_rmr_func = Entry<"dat_ep_post_rdma_read_to_rmr", Ep, &PostReadToRmr>,
    .cno_fd_create_func = Entry<"dat_cno_fd_create", Ia, &Cno::CreateWithDescriptor>,
    .cno_trigger_func = Entry<"dat_cno_trigger", Cno, &Cno::LastTrigger>,
    .ia_ha_related_func = Entry<"dat_registry_providers_related", Ia, &IsRelated>,
    .handle_extendedop_func = ExtendedOperation,
};

}  // namespace

extern "C" void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
  if (info != nullptr) Provider::Register(*info, instance_data, kTable);
}

extern "C" void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
  if (info != nullptr) Provider::Unregister(*info);
}

}  // namespace fauxband::provider
