// The symbols that libibverbs keeps for its own drivers and tools.
//
// Programs link libmlx5 or libefa for their direct calls, and the loader then insists on all of
// these. Such a library registers its driver when it is loaded. It never gets a device.

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "dropin/front/forward.h"

FORWARD(ibv_query_gid_type)
FORWARD(ibv_wr_opcode_str)

bool verbs_allow_disassociate_destroy;

static void Ignore(void) {}

static int Fail(void) { return errno = EOPNOTSUPP; }

static void* FailWithNull(void) {
  errno = EOPNOTSUPP;
  return NULL;
}

#define IGNORES(name) void name(void) __attribute__((alias("Ignore")));
#define FAILS(name) int name(void) __attribute__((alias("Fail")));
#define FAILS_WITH_NULL(name) void* name(void) __attribute__((alias("FailWithNull")));

// This one has the number of the private version in its name.
// clang-format off
#define TEN_REGISTRATIONS(tens) \
  IGNORES(verbs_register_driver_##tens##0) IGNORES(verbs_register_driver_##tens##1) \
  IGNORES(verbs_register_driver_##tens##2) IGNORES(verbs_register_driver_##tens##3) \
  IGNORES(verbs_register_driver_##tens##4) IGNORES(verbs_register_driver_##tens##5) \
  IGNORES(verbs_register_driver_##tens##6) IGNORES(verbs_register_driver_##tens##7) \
  IGNORES(verbs_register_driver_##tens##8) IGNORES(verbs_register_driver_##tens##9)
TEN_REGISTRATIONS(1) TEN_REGISTRATIONS(2) TEN_REGISTRATIONS(3)
TEN_REGISTRATIONS(4) TEN_REGISTRATIONS(5) TEN_REGISTRATIONS(6)
TEN_REGISTRATIONS(7) TEN_REGISTRATIONS(8) TEN_REGISTRATIONS(9)

FAILS_WITH_NULL(_verbs_init_and_alloc_context)
FAILS_WITH_NULL(ibv_dmabuf_heap_alloc)
FAILS_WITH_NULL(ibv_dmabuf_heap_cc_shared_init)
FAILS_WITH_NULL(verbs_open_device)

FAILS(__ioctl_final_num_attrs) FAILS(__verbs_log) FAILS(execute_ioctl) FAILS(ibv_cmd_advise_mr)
FAILS(ibv_cmd_alloc_dm) FAILS(ibv_cmd_alloc_dmah) FAILS(ibv_cmd_alloc_mw) FAILS(ibv_cmd_alloc_pd)
FAILS(ibv_cmd_attach_mcast) FAILS(ibv_cmd_close_xrcd) FAILS(ibv_cmd_create_ah)
FAILS(ibv_cmd_create_comp_cntr) FAILS(ibv_cmd_create_counters) FAILS(ibv_cmd_create_cq)
FAILS(ibv_cmd_create_cq_ex) FAILS(ibv_cmd_create_cq_ex2) FAILS(ibv_cmd_create_flow)
FAILS(ibv_cmd_create_flow_action_esp) FAILS(ibv_cmd_create_qp) FAILS(ibv_cmd_create_qp_ex)
FAILS(ibv_cmd_create_qp_ex2) FAILS(ibv_cmd_create_rwq_ind_table) FAILS(ibv_cmd_create_srq)
FAILS(ibv_cmd_create_srq_ex) FAILS(ibv_cmd_create_wq) FAILS(ibv_cmd_dealloc_mw)
FAILS(ibv_cmd_dealloc_pd) FAILS(ibv_cmd_dereg_mr) FAILS(ibv_cmd_destroy_ah)
FAILS(ibv_cmd_destroy_comp_cntr) FAILS(ibv_cmd_destroy_counters) FAILS(ibv_cmd_destroy_cq)
FAILS(ibv_cmd_destroy_flow) FAILS(ibv_cmd_destroy_flow_action) FAILS(ibv_cmd_destroy_qp)
FAILS(ibv_cmd_destroy_rwq_ind_table) FAILS(ibv_cmd_destroy_srq) FAILS(ibv_cmd_destroy_wq)
FAILS(ibv_cmd_detach_mcast) FAILS(ibv_cmd_export_dmabuf_fd) FAILS(ibv_cmd_free_dm)
FAILS(ibv_cmd_free_dmah) FAILS(ibv_cmd_get_context) FAILS(ibv_cmd_inc_comp_cntr)
FAILS(ibv_cmd_inc_err_comp_cntr) FAILS(ibv_cmd_modify_cq) FAILS(ibv_cmd_modify_flow_action_esp)
FAILS(ibv_cmd_modify_qp) FAILS(ibv_cmd_modify_qp_ex) FAILS(ibv_cmd_modify_srq)
FAILS(ibv_cmd_modify_wq) FAILS(ibv_cmd_open_qp) FAILS(ibv_cmd_open_xrcd) FAILS(ibv_cmd_poll_cq)
FAILS(ibv_cmd_post_recv) FAILS(ibv_cmd_post_send) FAILS(ibv_cmd_post_srq_recv)
FAILS(ibv_cmd_qp_attach_comp_cntr) FAILS(ibv_cmd_query_comp_cntr_caps) FAILS(ibv_cmd_query_context)
FAILS(ibv_cmd_query_device_any) FAILS(ibv_cmd_query_mr) FAILS(ibv_cmd_query_port)
FAILS(ibv_cmd_query_port_speed) FAILS(ibv_cmd_query_qp) FAILS(ibv_cmd_query_srq)
FAILS(ibv_cmd_read_comp_cntr) FAILS(ibv_cmd_read_counters) FAILS(ibv_cmd_read_err_comp_cntr)
FAILS(ibv_cmd_reg_dm_mr) FAILS(ibv_cmd_reg_dmabuf_mr) FAILS(ibv_cmd_reg_mr) FAILS(ibv_cmd_reg_mr_ex)
FAILS(ibv_cmd_req_notify_cq) FAILS(ibv_cmd_rereg_mr) FAILS(ibv_cmd_resize_cq)
FAILS(ibv_cmd_set_comp_cntr) FAILS(ibv_cmd_set_err_comp_cntr) FAILS(ibv_dmabuf_heap_destroy)
FAILS(ibv_dmabuf_heap_free) FAILS(ibv_read_ibdev_sysfs_file) FAILS(verbs_init_cq)
FAILS(verbs_set_ops) FAILS(verbs_uninit_context)
    // clang-format on
