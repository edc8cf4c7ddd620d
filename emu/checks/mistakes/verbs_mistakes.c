// Mistakes with verbs and rdma_cm. See mistakes.h.

#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <sys/time.h>

#include "emu/checks/mistakes/mistakes.h"

enum { kDepth = 4, kSize = 64 };

struct side {
  struct ibv_context* context;
  struct ibv_comp_channel* channel;
  struct ibv_pd* pd;
  struct ibv_cq* cq;
  struct ibv_qp* qp;
  struct ibv_mr* mr;
  char buffer[kSize];
};

static struct side a, b;

static void open_side(struct side* side, int device, int cq_size) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  NEED(devices != NULL);
  NEED((side->context = ibv_open_device(devices[device])) != NULL);
  ibv_free_device_list(devices);
  NEED((side->channel = ibv_create_comp_channel(side->context)) != NULL);
  NEED((side->pd = ibv_alloc_pd(side->context)) != NULL);
  NEED((side->cq = ibv_create_cq(side->context, cq_size, NULL, side->channel, 0)) != NULL);
  NEED((side->mr = ibv_reg_mr(side->pd, side->buffer, kSize, IBV_ACCESS_LOCAL_WRITE)) != NULL);
  struct ibv_qp_init_attr attributes = {.send_cq = side->cq,
                                        .recv_cq = side->cq,
                                        .cap = {kDepth, kDepth, 1, 1},
                                        .qp_type = IBV_QPT_RC};
  NEED((side->qp = ibv_create_qp(side->pd, &attributes)) != NULL);
}

static void connect_side(struct side* side, const struct side* peer) {
  struct ibv_port_attr port;
  NEED(ibv_query_port(peer->context, 1, &port) == 0);
  struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                   .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                                   .path_mtu = IBV_MTU_1024,
                                   .dest_qp_num = peer->qp->qp_num,
                                   .ah_attr = {.dlid = port.lid, .port_num = 1},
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

static void set_up(int cq_size) {
  open_side(&a, 0, cq_size);
  open_side(&b, 1, cq_size);
  connect_side(&a, &b);
  connect_side(&b, &a);
}

static void close_side(struct side* side) {
  NEED(ibv_destroy_qp(side->qp) == 0);
  NEED(side->mr == NULL || ibv_dereg_mr(side->mr) == 0);
  NEED(ibv_destroy_cq(side->cq) == 0);
  NEED(ibv_dealloc_pd(side->pd) == 0);
  NEED(ibv_destroy_comp_channel(side->channel) == 0);
  NEED(ibv_close_device(side->context) == 0);
}

static void tear_down(void) {
  close_side(&a);
  close_side(&b);
}

static void post_receive(struct side* side) {
  struct ibv_sge all = {(uintptr_t)side->buffer, kSize, side->mr->lkey};
  struct ibv_recv_wr request = {.sg_list = &all, .num_sge = 1}, *bad = NULL;
  NEED(ibv_post_recv(side->qp, &request, &bad) == 0);
}

static int try_to_send(struct side* side, enum ibv_wr_opcode opcode, unsigned flags) {
  struct ibv_sge all = {(uintptr_t)side->buffer, kSize, side->mr->lkey};
  struct ibv_send_wr request = {
      .wr_id = 7, .sg_list = &all, .num_sge = 1, .opcode = opcode, .send_flags = flags};
  struct ibv_send_wr* bad = NULL;
  return ibv_post_send(side->qp, &request, &bad);
}

static void send_message(unsigned flags) {
  post_receive(&b);
  NEED(try_to_send(&a, IBV_WR_SEND, flags) == 0);
}

static enum ibv_wc_status next_status(struct side* side) {
  struct ibv_wc completion;
  int count = 0;
  while (count == 0) count = ibv_poll_cq(side->cq, 1, &completion);
  NEED(count == 1);
  return completion.status;
}

static void complete(struct side* side) { NEED(next_status(side) == IBV_WC_SUCCESS); }

static bool take_event(struct side* side) {
  struct ibv_cq* cq = NULL;
  void* context = NULL;
  return ibv_get_cq_event(side->channel, &cq, &context) == 0;
}

static void wake(int signal) { (void)signal; }

// Sleeps on the channel, and gives up after a while, as a program with a timeout would.
static void doze(struct side* side) {
  NEED(sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake}, NULL) == 0);
  NEED(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
  NEED(!take_event(side));
  NEED(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}

static void buffer_changed(bool buggy) {
  set_up(2 * kDepth);
  send_message(IBV_SEND_SIGNALED);
  if (buggy) a.buffer[kSize - 1] = 'x';
  complete(&a);
  a.buffer[0] = 'x';
  tear_down();
}

static void early_deregister(bool buggy) {
  set_up(2 * kDepth);
  send_message(IBV_SEND_SIGNALED);
  if (!buggy) complete(&a);
  NEED(ibv_dereg_mr(a.mr) == 0);
  a.mr = NULL;
  tear_down();
}

static void cq_size(bool buggy) {
  set_up(buggy ? 2 * kDepth - 1 : 2 * kDepth);
  post_receive(&a);
  send_message(IBV_SEND_SIGNALED);
  complete(&a);
  tear_down();
}

static void unsignalled(bool buggy) {
  set_up(2 * kDepth);
  for (int sent = 1; sent <= kDepth; ++sent) {
    send_message(sent == kDepth && !buggy ? IBV_SEND_SIGNALED : 0);
    complete(&b);
  }
  tear_down();
}

static void sleep_unarmed(bool buggy) {
  set_up(2 * kDepth);
  NEED(ibv_req_notify_cq(b.cq, 0) == 0);
  send_message(IBV_SEND_SIGNALED);
  NEED(take_event(&b));
  ibv_ack_cq_events(b.cq, 1);
  if (!buggy) NEED(ibv_req_notify_cq(b.cq, 0) == 0);
  complete(&b);
  doze(&b);
  tear_down();
}

static void sleep_non_empty(bool buggy) {
  set_up(2 * kDepth);
  send_message(IBV_SEND_SIGNALED);
  complete(&a);
  NEED(ibv_req_notify_cq(b.cq, 0) == 0);
  if (!buggy) complete(&b);
  doze(&b);
  tear_down();
}

static void unacked_events(bool buggy) {
  set_up(2 * kDepth);
  NEED(ibv_req_notify_cq(b.cq, 0) == 0);
  send_message(IBV_SEND_SIGNALED);
  NEED(take_event(&b));
  // Destroying the CQ would hang, so such programs just exit.
  if (buggy) return;
  ibv_ack_cq_events(b.cq, 1);
  tear_down();
}

static void unacked_cm_event(bool buggy) {
  struct rdma_event_channel* channel = rdma_create_event_channel();
  struct rdma_cm_id* id = NULL;
  struct rdma_cm_event* event = NULL;
  struct sockaddr_in peer = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  NEED(channel != NULL && rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
  NEED(rdma_resolve_addr(id, NULL, (struct sockaddr*)&peer, 1000) == 0);
  NEED(rdma_get_cm_event(channel, &event) == 0);
  if (buggy) return;
  NEED(rdma_ack_cm_event(event) == 0 && rdma_destroy_id(id) == 0);
  rdma_destroy_event_channel(channel);
}

static void rnr(bool buggy) {
  set_up(2 * kDepth);
  if (!buggy) post_receive(&b);
  NEED(try_to_send(&a, IBV_WR_SEND, IBV_SEND_SIGNALED) == 0);
  if (buggy) post_receive(&b);
  complete(&a);
  tear_down();
}

static struct rdma_cm_id* expect_event(struct rdma_event_channel* channel,
                                       enum rdma_cm_event_type type) {
  struct rdma_cm_event* event = NULL;
  NEED(rdma_get_cm_event(channel, &event) == 0 && event->event == type);
  struct rdma_cm_id* id = event->id;
  NEED(rdma_ack_cm_event(event) == 0);
  return id;
}

static void late_listen(bool buggy) {
  struct sockaddr_in address = {AF_INET, htons(7471), {htonl(INADDR_LOOPBACK)}};
  struct rdma_event_channel* channel = rdma_create_event_channel();
  struct rdma_cm_id *server = NULL, *client = NULL;
  NEED(channel != NULL && rdma_create_id(channel, &server, NULL, RDMA_PS_TCP) == 0);
  NEED(rdma_create_id(channel, &client, NULL, RDMA_PS_TCP) == 0);
  NEED(rdma_bind_addr(server, (struct sockaddr*)&address) == 0);
  NEED(rdma_resolve_addr(client, NULL, (struct sockaddr*)&address, 1000) == 0);
  expect_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
  NEED(rdma_resolve_route(client, 1000) == 0);
  expect_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);

  if (!buggy) NEED(rdma_listen(server, 1) == 0);
  NEED(rdma_connect(client, &(struct rdma_conn_param){.qp_num = 2}) == 0);
  if (buggy) NEED(rdma_listen(server, 1) == 0);

  struct rdma_cm_id* request = expect_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
  NEED(rdma_accept(request, &(struct rdma_conn_param){.qp_num = 2}) == 0);
  expect_event(channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
  NEED(rdma_destroy_id(request) == 0 && rdma_destroy_id(client) == 0);
  NEED(rdma_destroy_id(server) == 0);
  rdma_destroy_event_channel(channel);
}

static void leak(bool buggy) {
  set_up(2 * kDepth);
  close_side(&a);
  if (!buggy) close_side(&b);
}

static void leak_at_close(bool buggy) {
  open_side(&a, 0, 2 * kDepth);
  if (buggy) {
    NEED(ibv_close_device(a.context) == 0);
  } else {
    close_side(&a);
  }
}

// The next two are no cases for a check: they fail outright, and are explained.

static void bad_key(bool buggy) {
  set_up(2 * kDepth);
  post_receive(&b);
  NEED(try_to_send(&a, buggy ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, IBV_SEND_SIGNALED) == 0);
  NEED(next_status(&a) == (buggy ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS));
  tear_down();
}

static void full_queue(bool buggy) {
  set_up(2 * kDepth);
  for (int sent = 0; sent < kDepth; ++sent) send_message(IBV_SEND_SIGNALED);
  for (int tries = 0; buggy && tries < 500; ++tries) NEED(try_to_send(&a, IBV_WR_SEND, 0) != 0);
  tear_down();
}

int main(int argc, char** argv) {
  static const struct mistake kMistakes[] = {
      {"buffer-changed", buffer_changed},
      {"early-deregister", early_deregister},
      {"cq-size", cq_size},
      {"unsignalled", unsignalled},
      {"sleep-unarmed", sleep_unarmed},
      {"sleep-non-empty", sleep_non_empty},
      {"unacked-events", unacked_events},
      {"unacked-cm-event", unacked_cm_event},
      {"rnr", rnr},
      {"late-listen", late_listen},
      {"leak", leak},
      {"leak-at-close", leak_at_close},
      {"bad-key", bad_key},
      {"full-queue", full_queue},
      {NULL},
  };
  return run_mistake(kMistakes, argc, argv);
}
