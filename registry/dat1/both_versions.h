// DAT 1.2 and DAT 2.0 in one translation unit. They use the same names, so 1.2's are in namespace
// v1, without their macros. Unqualified names are 2.0's.

#pragma once

#include <netinet/in.h>

#include <cstdint>

// Before the 2.0 headers, whose macros would rewrite it.
namespace fauxband::v1 {
// clang-format off
#include "include/dat/dat_error.h"
#include "include/dat/dat_types.h"
#include "include/dat/dat.h"
// clang-format on
}  // namespace fauxband::v1

#include "registry/dat_api.h"

// The calls of DAT 1.2. Each has a namesake in 2.0.
#define FAUX_DAT1_CALLS(X)       \
  X(dat_registry_list_providers) \
  X(dat_strerror)                \
  X(dat_set_consumer_context)    \
  X(dat_get_consumer_context)    \
  X(dat_get_handle_type)         \
  X(dat_ia_openv)                \
  X(dat_ia_query)                \
  X(dat_ia_close)                \
  X(dat_pz_create)               \
  X(dat_pz_query)                \
  X(dat_pz_free)                 \
  X(dat_lmr_create)              \
  X(dat_lmr_query)               \
  X(dat_lmr_sync_rdma_read)      \
  X(dat_lmr_sync_rdma_write)     \
  X(dat_lmr_free)                \
  X(dat_rmr_create)              \
  X(dat_rmr_query)               \
  X(dat_rmr_bind)                \
  X(dat_rmr_free)                \
  X(dat_cno_create)              \
  X(dat_cno_modify_agent)        \
  X(dat_cno_query)               \
  X(dat_cno_wait)                \
  X(dat_cno_free)                \
  X(dat_evd_create)              \
  X(dat_evd_query)               \
  X(dat_evd_modify_cno)          \
  X(dat_evd_enable)              \
  X(dat_evd_disable)             \
  X(dat_evd_set_unwaitable)      \
  X(dat_evd_clear_unwaitable)    \
  X(dat_evd_resize)              \
  X(dat_evd_post_se)             \
  X(dat_evd_dequeue)             \
  X(dat_evd_wait)                \
  X(dat_evd_free)                \
  X(dat_ep_create)               \
  X(dat_ep_create_with_srq)      \
  X(dat_ep_query)                \
  X(dat_ep_modify)               \
  X(dat_ep_get_status)           \
  X(dat_ep_recv_query)           \
  X(dat_ep_set_watermark)        \
  X(dat_ep_reset)                \
  X(dat_ep_free)                 \
  X(dat_ep_connect)              \
  X(dat_ep_dup_connect)          \
  X(dat_ep_disconnect)           \
  X(dat_psp_create)              \
  X(dat_psp_create_any)          \
  X(dat_psp_query)               \
  X(dat_psp_free)                \
  X(dat_rsp_create)              \
  X(dat_rsp_query)               \
  X(dat_rsp_free)                \
  X(dat_cr_query)                \
  X(dat_cr_accept)               \
  X(dat_cr_reject)               \
  X(dat_cr_handoff)              \
  X(dat_ep_post_send)            \
  X(dat_ep_post_recv)            \
  X(dat_ep_post_rdma_read)       \
  X(dat_ep_post_rdma_write)      \
  X(dat_srq_create)              \
  X(dat_srq_query)               \
  X(dat_srq_post_recv)           \
  X(dat_srq_resize)              \
  X(dat_srq_set_lw)              \
  X(dat_srq_free)

namespace fauxband::v1 {

// Gives each its C symbol. Two extern "C" functions of one name would have to agree in type.
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared.
#define FAUX_GIVE_C_SYMBOL(name) decltype(name) name asm(#name);
FAUX_DAT1_CALLS(FAUX_GIVE_C_SYMBOL)
#undef FAUX_GIVE_C_SYMBOL

}  // namespace fauxband::v1
