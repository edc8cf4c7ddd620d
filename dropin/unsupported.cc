// The exported calls for what the adapter lacks. Each answers EOPNOTSUPP, and says why.
//
// None reads its arguments, so this file does without the headers, some of which would be too old.

#include <sys/types.h>

#include "dropin/common/entry.h"

// By what a failure returns.
// NOLINTBEGIN(bugprone-macro-parentheses): these are definitions, not expressions.
#define FAILS_WITH_NULL(call, feature) \
  extern "C" void* call() { return fauxband::dropin::Unsupported<void*>(#call, feature); }
#define FAILS_WITH_ERRNO(call, feature) \
  extern "C" int call() { return fauxband::dropin::Unsupported<int>(#call, feature); }
#define FAILS_WITH_MINUS_ONE(call, feature)             \
  extern "C" ssize_t call() {                           \
    fauxband::dropin::Unsupported<int>(#call, feature); \
    return -1;                                          \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace {

constexpr const char* kSharing = "sharing of objects between processes";
constexpr const char* kKernel = "kernel driver";
constexpr const char* kEce = "enhanced connection establishment";
constexpr const char* kCounters = "completion counters";
constexpr const char* kDmaBuf = "dma-buf support";
constexpr const char* kRsockets = "rsockets";

}  // namespace

FAILS_WITH_NULL(ibv_import_device, kSharing)
FAILS_WITH_NULL(ibv_import_pd, kSharing)
FAILS_WITH_NULL(ibv_import_mr, kSharing)
FAILS_WITH_NULL(ibv_import_dm, kSharing)
FAILS_WITH_ERRNO(ibv_unimport_pd, kSharing)
FAILS_WITH_ERRNO(ibv_unimport_mr, kSharing)
FAILS_WITH_ERRNO(ibv_unimport_dm, kSharing)

FAILS_WITH_ERRNO(ibv_copy_ah_attr_from_kern, kKernel)
FAILS_WITH_ERRNO(ibv_copy_qp_attr_from_kern, kKernel)
FAILS_WITH_ERRNO(ibv_copy_path_rec_from_kern, kKernel)
FAILS_WITH_ERRNO(ibv_copy_path_rec_to_kern, kKernel)

FAILS_WITH_ERRNO(ibv_query_ece, kEce)
FAILS_WITH_ERRNO(ibv_set_ece, kEce)
FAILS_WITH_MINUS_ONE(rdma_set_local_ece, kEce)
FAILS_WITH_MINUS_ONE(rdma_get_remote_ece, kEce)

FAILS_WITH_NULL(ibv_reg_dmabuf_mr, kDmaBuf)
FAILS_WITH_MINUS_ONE(ibv_dm_export_dmabuf_fd, kDmaBuf)
FAILS_WITH_MINUS_ONE(ibv_export_buf_dmabuf_fd, kDmaBuf)
FAILS_WITH_NULL(ibv_alloc_dmah, "DMA handles")
FAILS_WITH_ERRNO(ibv_dealloc_dmah, "DMA handles")

FAILS_WITH_NULL(ibv_create_comp_cntr, kCounters)
FAILS_WITH_ERRNO(_ibv_query_comp_cntr_caps, kCounters)
FAILS_WITH_ERRNO(ibv_destroy_comp_cntr, kCounters)
FAILS_WITH_ERRNO(ibv_set_comp_cntr, kCounters)
FAILS_WITH_ERRNO(ibv_set_err_comp_cntr, kCounters)
FAILS_WITH_ERRNO(ibv_inc_comp_cntr, kCounters)
FAILS_WITH_ERRNO(ibv_inc_err_comp_cntr, kCounters)
FAILS_WITH_ERRNO(ibv_read_comp_cntr, kCounters)
FAILS_WITH_ERRNO(ibv_read_err_comp_cntr, kCounters)
FAILS_WITH_ERRNO(ibv_qp_attach_comp_cntr, kCounters)

FAILS_WITH_MINUS_ONE(rdma_resolve_addrinfo, "asynchronous name resolution")
FAILS_WITH_MINUS_ONE(rdma_query_addrinfo, "asynchronous name resolution")
FAILS_WITH_MINUS_ONE(rdma_write_cm_event, "events of the program's own")

FAILS_WITH_MINUS_ONE(raccept, kRsockets)
FAILS_WITH_MINUS_ONE(rbind, kRsockets)
FAILS_WITH_MINUS_ONE(rclose, kRsockets)
FAILS_WITH_MINUS_ONE(rconnect, kRsockets)
FAILS_WITH_MINUS_ONE(repoll_create, kRsockets)
FAILS_WITH_MINUS_ONE(repoll_ctl, kRsockets)
FAILS_WITH_MINUS_ONE(repoll_wait, kRsockets)
FAILS_WITH_MINUS_ONE(rfcntl, kRsockets)
FAILS_WITH_MINUS_ONE(rgetpeername, kRsockets)
FAILS_WITH_MINUS_ONE(rgetsockname, kRsockets)
FAILS_WITH_MINUS_ONE(rgetsockopt, kRsockets)
FAILS_WITH_MINUS_ONE(riomap, kRsockets)
FAILS_WITH_MINUS_ONE(riounmap, kRsockets)
FAILS_WITH_MINUS_ONE(riowrite, kRsockets)
FAILS_WITH_MINUS_ONE(rlisten, kRsockets)
FAILS_WITH_MINUS_ONE(rpoll, kRsockets)
FAILS_WITH_MINUS_ONE(rread, kRsockets)
FAILS_WITH_MINUS_ONE(rreadv, kRsockets)
FAILS_WITH_MINUS_ONE(rrecv, kRsockets)
FAILS_WITH_MINUS_ONE(rrecvfrom, kRsockets)
FAILS_WITH_MINUS_ONE(rrecvmsg, kRsockets)
FAILS_WITH_MINUS_ONE(rselect, kRsockets)
FAILS_WITH_MINUS_ONE(rsend, kRsockets)
FAILS_WITH_MINUS_ONE(rsendmsg, kRsockets)
FAILS_WITH_MINUS_ONE(rsendto, kRsockets)
FAILS_WITH_MINUS_ONE(rsetsockopt, kRsockets)
FAILS_WITH_MINUS_ONE(rshutdown, kRsockets)
FAILS_WITH_MINUS_ONE(rsocket, kRsockets)
FAILS_WITH_MINUS_ONE(rwrite, kRsockets)
FAILS_WITH_MINUS_ONE(rwritev, kRsockets)
