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

DAT_RETURN OpenIa(char* name, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                  DAT_IA_HANDLE* result) {
  if (name == nullptr || strnlen(name, DAT_NAME_MAX_LENGTH) == DAT_NAME_MAX_LENGTH) {
    return BadArgument(DAT_INVALID_ARG1);
  }
  Provider* provider = Provider::Named(name);
  if (provider == nullptr) return Error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
  return WithLock(*provider, [&] { return Ia::Open(*provider, async_length, async_evd, result); });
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
    .ia_query_func = Entry<Ia, &Ia::Query>,
    .ia_close_func = Entry<Ia, &Ia::Close>,
    .set_consumer_context_func = Entry<Object, &Object::SetContext>,
    .get_consumer_context_func = Entry<Object, &Object::GetContext>,
    .get_handle_type_func = Entry<Object, &Object::GetType>,
    .cno_create_func = Entry<Ia, &Cno::Create>,
    .cno_modify_agent_func = Entry<Cno, &Cno::ModifyAgent>,
    .cno_query_func = Entry<Cno, &Cno::Query>,
    .cno_free_func = Entry<Cno, &Cno::Free>,
    .cno_wait_func = Entry<Cno, &Cno::Wait>,
    .cr_query_func = Entry<Cr, &Cr::Query>,
    .cr_accept_func = Entry<Cr, &Cr::Accept>,
    .cr_reject_func = Entry<Cr, &Cr::Reject>,
    .cr_handoff_func = Entry<Cr, &Cr::Handoff>,
    .evd_create_func = Entry<Ia, &Evd::Create>,
    .evd_query_func = Entry<Evd, &Evd::Query>,
    .evd_modify_cno_func = Entry<Evd, &Evd::ModifyCno>,
    .evd_enable_func = Entry<Evd, &Evd::Enable>,
    .evd_disable_func = Entry<Evd, &Evd::Disable>,
    .evd_wait_func = Entry<Evd, &Evd::Wait>,
    .evd_resize_func = Entry<Evd, &Evd::Resize>,
    .evd_post_se_func = Entry<Evd, &Evd::PostSoftwareEvent>,
    .evd_dequeue_func = Entry<Evd, &Evd::Dequeue>,
    .evd_free_func = Entry<Evd, &Evd::Free>,
    .ep_create_func = Entry<Ia, &Ep::Create>,
    .ep_query_func = Entry<Ep, &Ep::Query>,
    .ep_modify_func = Entry<Ep, &Ep::Modify>,
    .ep_connect_func = Entry<Ep, &Ep::Connect>,
    .ep_dup_connect_func = Entry<Ep, &Ep::DupConnect>,
    .ep_disconnect_func = Entry<Ep, &Ep::Disconnect>,
    .ep_post_send_func = Entry<Ep, &PostSend>,
    .ep_post_recv_func = Entry<Ep, &PostReceive>,
    .ep_post_rdma_read_func = Entry<Ep, &PostRead>,
    .ep_post_rdma_write_func = Entry<Ep, &PostWrite>,
    .ep_get_status_func = Entry<Ep, &Ep::GetStatus>,
    .ep_free_func = Entry<Ep, &Ep::Free>,
    .lmr_create_func = Entry<Ia, &Lmr::Create>,
    .lmr_query_func = Entry<Lmr, &Lmr::Query>,
    .lmr_free_func = Entry<Lmr, &Lmr::Free>,
    .rmr_create_func = Entry<Pz, &Rmr::Create>,
    .rmr_query_func = Entry<Rmr, &Rmr::Query>,
    .rmr_bind_func = Entry<Rmr, &Rmr::Bind>,
    .rmr_free_func = Entry<Rmr, &Rmr::Free>,
    .psp_create_func = Entry<Ia, &Psp::Create>,
    .psp_query_func = Entry<Psp, &Psp::Query>,
    .psp_free_func = Entry<Psp, &Psp::Free>,
    .rsp_create_func = Entry<Ia, &Rsp::Create>,
    .rsp_query_func = Entry<Rsp, &Rsp::Query>,
    .rsp_free_func = Entry<Rsp, &Rsp::Free>,
    .pz_create_func = Entry<Ia, &Pz::Create>,
    .pz_query_func = Entry<Pz, &Pz::Query>,
    .pz_free_func = Entry<Pz, &Pz::Free>,
    .psp_create_any_func = Entry<Ia, &Psp::CreateAny>,
    .ep_reset_func = Entry<Ep, &Ep::Reset>,
    .evd_set_unwaitable_func = Entry<Evd, &Evd::SetUnwaitable>,
    .evd_clear_unwaitable_func = Entry<Evd, &Evd::ClearUnwaitable>,
    .lmr_sync_rdma_read_func = Entry<Ia, &Lmr::Sync>,
    .lmr_sync_rdma_write_func = Entry<Ia, &Lmr::Sync>,
    .ep_create_with_srq_func = Entry<Ia, &Ep::CreateWithSrq>,
    .ep_recv_query_func = Entry<Ep, &Ep::QueryReceives>,
    .ep_set_watermark_func = Entry<Ep, &Ep::SetWatermark>,
    .srq_create_func = Entry<Ia, &Srq::Create>,
    .srq_free_func = Entry<Srq, &Srq::Free>,
    .srq_post_recv_func = Entry<Srq, &Srq::Post>,
    .srq_query_func = Entry<Srq, &Srq::Query>,
    .srq_resize_func = Entry<Srq, &Srq::Resize>,
    .srq_set_lw_func = Entry<Srq, &Srq::SetLowWatermark>,
    .csp_create_func = Entry<Ia, &Csp::Create>,
    .csp_query_func = Entry<Csp, &Csp::Query>,
    .csp_free_func = Entry<Csp, &Csp::Free>,
    .ep_common_connect_func = Entry<Ep, &Ep::CommonConnect>,
    .rmr_create_for_ep_func = Entry<Pz, &Rmr::CreateForEp>,
    .ep_post_send_with_invalidate_func = Entry<Ep, &PostSendWithInvalidate>,
    .ep_post_rdma_read_to_rmr_func = Entry<Ep, &PostReadToRmr>,
    .cno_fd_create_func = Entry<Ia, &Cno::CreateWithDescriptor>,
    .cno_trigger_func = Entry<Cno, &Cno::LastTrigger>,
    .ia_ha_related_func = Entry<Ia, &IsRelated>,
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
