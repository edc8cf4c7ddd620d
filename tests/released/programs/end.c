#include "tests/released/programs/end.h"

#include <sys/mman.h>

#include "tests/released/programs/need.h"

enum {
  kDepth = 16,
  kPage = 4096,
  kAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
            IBV_ACCESS_REMOTE_ATOMIC,
};

struct ibv_context* open_device(int index) {
  struct ibv_device** devices = MADE(ibv_get_device_list, NULL);
  struct ibv_context* context = MADE(ibv_open_device, devices[index]);
  ibv_free_device_list(devices);
  return context;
}

struct end open_end(int device_index) {
  struct end end = {.context = open_device(device_index)};
  end.pd = MADE(ibv_alloc_pd, end.context);
  end.cq = MADE(ibv_create_cq, end.context, 4 * kDepth, NULL, NULL, 0);
  end.srq = MADE(ibv_create_srq, end.pd, &(struct ibv_srq_init_attr){.attr = {kDepth, 1}});
  void* page = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  end.mr = MADE(ibv_reg_mr, end.pd, page, kPage, kAccess);
  struct ibv_qp_init_attr attributes = {.send_cq = end.cq,
                                        .recv_cq = end.cq,
                                        .srq = end.srq,
                                        .cap = {.max_send_wr = kDepth, .max_send_sge = 1},
                                        .qp_type = IBV_QPT_RC,
                                        .sq_sig_all = 1};
  end.qp = MADE(ibv_create_qp, end.pd, &attributes);
  return end;
}

void close_end(const struct end* end) {
  DONE(ibv_destroy_qp, end->qp);
  DONE(ibv_dereg_mr, end->mr);
  DONE(ibv_destroy_srq, end->srq);
  DONE(ibv_destroy_cq, end->cq);
  DONE(ibv_dealloc_pd, end->pd);
  DONE(ibv_close_device, end->context);
}

static void connect_end(const struct end* end, const struct end* peer, uint8_t timeout) {
  struct ibv_port_attr port = {0};
  DONE(ibv_query_port, peer->context, 1, &port);
  struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                   .path_mtu = IBV_MTU_256,
                                   .dest_qp_num = peer->qp->qp_num,
                                   .qp_access_flags = kAccess,
                                   .ah_attr = {.dlid = port.lid, .port_num = 1},
                                   .max_rd_atomic = 1,
                                   .max_dest_rd_atomic = 1,
                                   .min_rnr_timer = 12,
                                   .port_num = 1,
                                   .timeout = timeout,
                                   .retry_cnt = 7,
                                   .rnr_retry = 6};
  DONE(ibv_modify_qp, end->qp, &attributes,
       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  attributes.qp_state = IBV_QPS_RTR;
  DONE(ibv_modify_qp, end->qp, &attributes,
       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  attributes.qp_state = IBV_QPS_RTS;
  DONE(ibv_modify_qp, end->qp, &attributes,
       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC);
}

void connect_ends(const struct end* a, const struct end* b, uint8_t timeout) {
  connect_end(a, b, timeout);
  connect_end(b, a, timeout);
}

enum ibv_wc_status transfer(const struct end* from, const struct end* to,
                            enum ibv_wr_opcode opcode) {
  struct ibv_sge source = {(uintptr_t)from->mr->addr, 8, from->mr->lkey};
  struct ibv_sge target = {(uintptr_t)to->mr->addr, 8, to->mr->lkey};
  if (opcode == IBV_WR_SEND) {
    struct ibv_recv_wr receive = {.sg_list = &target, .num_sge = 1};
    struct ibv_recv_wr* bad_receive = NULL;
    DONE(ibv_post_srq_recv, to->srq, &receive, &bad_receive);
  }
  struct ibv_send_wr request = {.sg_list = &source, .num_sge = 1, .opcode = opcode};
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    request.wr.atomic.remote_addr = target.addr;
    request.wr.atomic.rkey = to->mr->rkey;
  } else {
    request.wr.rdma.remote_addr = target.addr;
    request.wr.rdma.rkey = to->mr->rkey;
  }
  struct ibv_send_wr* bad_request = NULL;
  DONE(ibv_post_send, from->qp, &request, &bad_request);
  struct ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};
  while (ibv_poll_cq(from->cq, 1, &completion) == 0) {
  }
  return completion.status;
}
