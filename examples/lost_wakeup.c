/* Sends one message to itself, and sleeps until it arrives. It has a bug, which docs/faults.md
 * finds; -DFIXED corrects it. */

#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(ok, what) ((ok) ? (void)0 : fail(what))

_Noreturn static void fail(const char* what) {
  perror(what);
  exit(1);
}

static void wait_for_completion(struct ibv_cq* cq, struct ibv_wc* completion) {
  while (ibv_poll_cq(cq, 1, completion) == 0) {
    CHECK(ibv_req_notify_cq(cq, 0) == 0, "ibv_req_notify_cq");
#ifdef FIXED
    /* A completion that came since the poll raises no event. */
    if (ibv_poll_cq(cq, 1, completion) != 0) return;
#endif
    void* unused = NULL;
    CHECK(ibv_get_cq_event(cq->channel, &cq, &unused) == 0, "ibv_get_cq_event");
    ibv_ack_cq_events(cq, 1);
  }
}

static void connect_to_itself(struct ibv_qp* qp) {
  struct ibv_qp_attr to = {.qp_state = IBV_QPS_INIT, .port_num = 1};
  int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  CHECK(ibv_modify_qp(qp, &to, mask) == 0, "INIT");

  struct ibv_port_attr port;
  CHECK(ibv_query_port(qp->context, 1, &port) == 0, "ibv_query_port");
  to = (struct ibv_qp_attr){.qp_state = IBV_QPS_RTR,
                            .path_mtu = port.active_mtu,
                            .dest_qp_num = qp->qp_num,
                            .ah_attr = {.dlid = port.lid, .is_global = 1, .port_num = 1}};
  CHECK(ibv_query_gid(qp->context, 1, 0, &to.ah_attr.grh.dgid) == 0, "ibv_query_gid");
  mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  CHECK(ibv_modify_qp(qp, &to, mask) == 0, "RTR");

  to = (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS, .timeout = 14, .retry_cnt = 7};
  mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
         IBV_QP_MAX_QP_RD_ATOMIC;
  CHECK(ibv_modify_qp(qp, &to, mask) == 0, "RTS");
}

int main(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  CHECK(devices != NULL && devices[0] != NULL, "ibv_get_device_list");
  struct ibv_context* device = ibv_open_device(devices[0]);
  CHECK(device != NULL, "ibv_open_device");
  struct ibv_pd* pd = ibv_alloc_pd(device);
  CHECK(pd != NULL, "ibv_alloc_pd");
  struct ibv_comp_channel* channel = ibv_create_comp_channel(device);
  CHECK(channel != NULL, "ibv_create_comp_channel");
  struct ibv_cq* cq = ibv_create_cq(device, 2, NULL, channel, 0);
  CHECK(cq != NULL, "ibv_create_cq");
  struct ibv_qp_init_attr wanted = {.send_cq = cq,
                                    .recv_cq = cq,
                                    .cap = {.max_send_wr = 1, .max_recv_wr = 1},
                                    .qp_type = IBV_QPT_RC,
                                    .sq_sig_all = 1};
  struct ibv_qp* qp = ibv_create_qp(pd, &wanted);
  CHECK(qp != NULL, "ibv_create_qp");
  connect_to_itself(qp);

  struct ibv_recv_wr receive = {0};
  struct ibv_recv_wr* refused_receive = NULL;
  CHECK(ibv_post_recv(qp, &receive, &refused_receive) == 0, "ibv_post_recv");
  struct ibv_send_wr send = {.opcode = IBV_WR_SEND};
  struct ibv_send_wr* refused_send = NULL;
  CHECK(ibv_post_send(qp, &send, &refused_send) == 0, "ibv_post_send");
  int status = 0;
  for (int left = 2; left > 0 && status == 0; --left) {
    struct ibv_wc completion = {.status = IBV_WC_GENERAL_ERR};
    wait_for_completion(cq, &completion);
    status = completion.status;
  }
  puts(status == 0 ? "the message arrived" : ibv_wc_status_str(status));

  ibv_destroy_qp(qp);
  ibv_destroy_cq(cq);
  ibv_destroy_comp_channel(channel);
  ibv_dealloc_pd(pd);
  ibv_close_device(device);
  ibv_free_device_list(devices);
  return status == 0 ? 0 : 1;
}
