// The two connected ends that the mistakes with verbs are made on.

#pragma once

#include <infiniband/verbs.h>

#include "emu/checks/mistakes/mistakes.h"

enum {
  kDepth = 4,
  kSize = 64,
  kRemoteRights = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC
};

struct side {
  struct ibv_context* context;
  struct ibv_comp_channel* channel;
  struct ibv_pd* pd;
  struct ibv_cq* cq;
  struct ibv_qp* qp;
  struct ibv_mr* mr;
  // Its max_rd_atomic and max_dest_rd_atomic.
  uint8_t reads_out, reads_in;
  _Alignas(8) char buffer[kSize];
};

static struct side a = {.reads_out = kDepth, .reads_in = kDepth};
static struct side b = {.reads_out = kDepth, .reads_in = kDepth};

static inline void open_side(struct side* side, int device, int cq_size) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  NEED(devices != NULL);
  NEED((side->context = ibv_open_device(devices[device])) != NULL);
  ibv_free_device_list(devices);
  NEED((side->channel = ibv_create_comp_channel(side->context)) != NULL);
  NEED((side->pd = ibv_alloc_pd(side->context)) != NULL);
  NEED((side->cq = ibv_create_cq(side->context, cq_size, NULL, side->channel, 0)) != NULL);
  NEED((side->mr = ibv_reg_mr(side->pd, side->buffer, kSize,
                              IBV_ACCESS_LOCAL_WRITE | kRemoteRights)) != NULL);
  struct ibv_qp_init_attr attributes = {.send_cq = side->cq,
                                        .recv_cq = side->cq,
                                        .cap = {kDepth, kDepth, 1, 1},
                                        .qp_type = IBV_QPT_RC};
  NEED((side->qp = ibv_create_qp(side->pd, &attributes)) != NULL);
}

struct address {
  uint16_t lid;
  uint32_t qp_number;
};

static inline struct address address_of(const struct side* side) {
  struct ibv_port_attr port;
  NEED(ibv_query_port(side->context, 1, &port) == 0);
  return (struct address){port.lid, side->qp->qp_num};
}

static inline void connect_side(struct side* side, struct address peer) {
  struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                   .qp_access_flags = kRemoteRights,
                                   .path_mtu = IBV_MTU_1024,
                                   .dest_qp_num = peer.qp_number,
                                   .ah_attr = {.dlid = peer.lid, .port_num = 1},
                                   .max_rd_atomic = side->reads_out,
                                   .max_dest_rd_atomic = side->reads_in,
                                   .min_rnr_timer = 21,  // 15.36 ms
                                   .port_num = 1,
                                   .timeout = 14,
                                   .retry_cnt = 7,
                                   .rnr_retry = 7};
  NEED(ibv_modify_qp(side->qp, &attributes,
                     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
  attributes.qp_state = IBV_QPS_RTR;
  NEED(ibv_modify_qp(side->qp, &attributes,
                     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) == 0);
  attributes.qp_state = IBV_QPS_RTS;
  NEED(ibv_modify_qp(side->qp, &attributes,
                     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                         IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

static inline void set_up(int cq_size) {
  open_side(&a, 0, cq_size);
  open_side(&b, 1, cq_size);
  connect_side(&a, address_of(&b));
  connect_side(&b, address_of(&a));
}

static inline void close_side(struct side* side) {
  NEED(side->qp == NULL || ibv_destroy_qp(side->qp) == 0);
  NEED(side->mr == NULL || ibv_dereg_mr(side->mr) == 0);
  NEED(side->cq == NULL || ibv_destroy_cq(side->cq) == 0);
  NEED(ibv_dealloc_pd(side->pd) == 0);
  NEED(ibv_destroy_comp_channel(side->channel) == 0);
  NEED(ibv_close_device(side->context) == 0);
}

static inline void tear_down(void) {
  close_side(&a);
  close_side(&b);
}

static inline void post_receive(struct side* side) {
  struct ibv_sge all = {(uintptr_t)side->buffer, kSize, side->mr->lkey};
  struct ibv_recv_wr request = {.sg_list = &all, .num_sge = 1}, *bad = NULL;
  NEED(ibv_post_recv(side->qp, &request, &bad) == 0);
}

static inline int try_to_send(struct side* side, enum ibv_wr_opcode opcode, unsigned flags) {
  struct ibv_sge all = {(uintptr_t)side->buffer, kSize, side->mr->lkey};
  struct ibv_send_wr request = {
      .wr_id = 7, .sg_list = &all, .num_sge = 1, .opcode = opcode, .send_flags = flags};
  struct ibv_send_wr* bad = NULL;
  return ibv_post_send(side->qp, &request, &bad);
}

static inline void send_message(unsigned flags) {
  post_receive(&b);
  NEED(try_to_send(&a, IBV_WR_SEND, flags) == 0);
}

static inline enum ibv_wc_status next_status(struct side* side) {
  struct ibv_wc completion;
  int count = 0;
  while (count == 0) count = ibv_poll_cq(side->cq, 1, &completion);
  NEED(count == 1);
  return completion.status;
}

static inline void complete(struct side* side) { NEED(next_status(side) == IBV_WC_SUCCESS); }

static inline bool take_event(struct side* side) {
  struct ibv_cq* cq = NULL;
  void* context = NULL;
  return ibv_get_cq_event(side->channel, &cq, &context) == 0;
}
