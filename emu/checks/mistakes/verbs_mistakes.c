// Mistakes with verbs and rdma_cm. See mistakes.h.

#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <sys/time.h>

#include "emu/checks/mistakes/verbs_sides.h"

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
  if (buggy) complete(&a);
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
  complete(&a);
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

// The rest are no cases for a check: they fail outright, and are explained.

static void bad_key(bool buggy) {
  set_up(2 * kDepth);
  post_receive(&b);
  NEED(try_to_send(&a, buggy ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, IBV_SEND_SIGNALED) == 0);
  NEED(next_status(&a) == (buggy ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS));
  tear_down();
}

static void full_queue(bool buggy) {
  set_up(2 * kDepth);
  for (int sent = 0; sent < kDepth; ++sent) {
    send_message(IBV_SEND_SIGNALED);
    complete(&b);
  }
  for (int tries = 0; buggy && tries < 500; ++tries) NEED(try_to_send(&a, IBV_WR_SEND, 0) != 0);
  for (int sent = 0; sent < kDepth; ++sent) complete(&a);
  tear_down();
}

// It asks what the device has, and with the bug cannot do without it.
static void probe(bool buggy) {
  open_side(&a, 0, kDepth);
  struct ibv_qp_init_attr wanted = {
      .send_cq = a.cq, .recv_cq = a.cq, .cap = {1, 1, 1, 1, 1 << 20}, .qp_type = IBV_QPT_RC};
  NEED(ibv_create_qp(a.pd, &wanted) == NULL);
  wanted.qp_type = IBV_QPT_RAW_PACKET;
  NEED(ibv_create_qp(a.pd, &wanted) != NULL || !buggy);
  close_side(&a);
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
      {"probe", probe},
      {NULL},
  };
  return run_mistake(kMistakes, argc, argv);
}
