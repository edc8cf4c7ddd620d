// scenario RULE: runs fixed work under one fault rule in virtual time, and prints what it noticed.
// Without a rule, prints the number of the QP that sends.
//
// The work is three sends, writes, reads and atomics from faux0 to faux1, then a connection through
// rdma_cm, and every other call that a rule can fail. The Nth transfer starts at N seconds.

#include <fauxband/fauxband.h>
#include <fcntl.h>
#include <inttypes.h>
#include <rdma/rdma_cma.h>

#include "tests/released/programs/end.h"
#include "tests/released/programs/need.h"

static const int64_t kSecond = 1000000000;

// Prints nothing below 10 µs. Gives only the first digit, so that the link's own latency is lost.
static void note_time(const char* step, int64_t start) {
  int64_t time = (fauxband_simulation_now() - start) / 1000;
  int64_t scale = 1;
  for (; time >= 10; time /= 10) scale *= 10;
  if (scale >= 1000) {
    printf("%s=%" PRId64 "ms ", step, time * scale / 1000);
  } else if (scale > 1) {
    printf("%s=%" PRId64 "us ", step, time * scale);
  }
}

static void note_events(struct ibv_context* context) {
  static const char* const kNames[] = {[IBV_EVENT_CQ_ERR] = "CQ_ERR",
                                       [IBV_EVENT_QP_FATAL] = "QP_FATAL",
                                       [IBV_EVENT_QP_ACCESS_ERR] = "QP_ACCESS_ERR",
                                       [IBV_EVENT_DEVICE_FATAL] = "DEVICE_FATAL",
                                       [IBV_EVENT_PORT_ACTIVE] = "PORT_ACTIVE",
                                       [IBV_EVENT_PORT_ERR] = "PORT_ERR",
                                       [IBV_EVENT_SRQ_ERR] = "SRQ_ERR",
                                       [IBV_EVENT_WQ_FATAL] = NULL};
  DONE(fcntl, context->async_fd, F_SETFL, O_NONBLOCK);
  for (struct ibv_async_event event; ibv_get_async_event(context, &event) == 0;) {
    const char* name = kNames[event.event_type];
    if (name != NULL) printf("%s:%s ", context->device->name, name);
    ibv_ack_async_event(&event);
  }
}

// Stops at the first failure, prints its number in `enum ibv_wc_status`, and returns 0.
static int run_transfers(const struct end* a, const struct end* b) {
  static const char* const kNames[] = {"send", "write", "read", "atomic"};
  static const enum ibv_wr_opcode kOpcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
                                                IBV_WR_ATOMIC_FETCH_AND_ADD};
  for (int index = 0; index < 12; ++index) {
    const int64_t start = (index + 1) * kSecond;
    char step[16];
    (void)snprintf(step, sizeof step, "%s%d", kNames[index / 3], index % 3 + 1);
    DONE(fauxband_simulation_run_for, start - fauxband_simulation_now());
    const enum ibv_wc_status status = transfer(a, b, kOpcodes[index / 3]);
    if (status != IBV_WC_SUCCESS) {
      printf("%s=status%d ", step, status);
      return 0;
    }
    note_time(step, start);
  }
  return 1;
}

static void make_other_calls(const struct end* end) {
  MADE(ibv_alloc_mw, end->pd, IBV_MW_TYPE_1);
  MADE(ibv_create_comp_channel, end->context);
  MADE(ibv_create_ah, end->pd, &(struct ibv_ah_attr){.dlid = 2, .port_num = 1});
  DONE(ibv_modify_srq, end->srq, &(struct ibv_srq_attr){0}, IBV_SRQ_LIMIT);
  DONE(ibv_resize_cq, end->cq, 100);
  struct ibv_qp_init_attr initial = {
      .send_cq = end->cq, .recv_cq = end->cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_UD};
  struct ibv_qp* qp = MADE(ibv_create_qp, end->pd, &initial);
  DONE(ibv_modify_qp, qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1},
       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
  DONE(ibv_attach_mcast, qp, &(union ibv_gid){.raw = {0xff, 0x12}}, 0xc001);
  struct ibv_recv_wr* bad = NULL;
  DONE(ibv_post_recv, qp, &(struct ibv_recv_wr){0}, &bad);
}

static struct rdma_cm_event next_event(struct rdma_event_channel* channel) {
  struct rdma_cm_event* event = NULL;
  DONE(rdma_get_cm_event, channel, &event);
  const struct rdma_cm_event copy = *event;
  DONE(rdma_ack_cm_event, event);
  return copy;
}

static void add_qp(struct rdma_cm_id* id) {
  DONE(rdma_create_qp, id, NULL,
       &(struct ibv_qp_init_attr){.cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC});
}

static void run_connection(void) {
  struct rdma_event_channel* channel =
      made(rdma_create_event_channel(), "rdma_create_event_channel");
  struct sockaddr_in address = {AF_INET, htobe16(7471), {htobe32(INADDR_LOOPBACK)}};
  struct rdma_cm_id* listener = NULL;
  struct rdma_cm_id* client = NULL;
  DONE(rdma_create_id, channel, &listener, NULL, RDMA_PS_TCP);
  DONE(rdma_bind_addr, listener, (struct sockaddr*)&address);
  DONE(rdma_listen, listener, 1);
  DONE(rdma_create_id, channel, &client, NULL, RDMA_PS_TCP);
  DONE(rdma_resolve_addr, client, NULL, (struct sockaddr*)&address, 1000);
  next_event(channel);
  DONE(rdma_resolve_route, client, 1000);
  next_event(channel);
  add_qp(client);

  const int64_t start = fauxband_simulation_now();
  DONE(rdma_connect, client, &(struct rdma_conn_param){0});
  const struct rdma_cm_event request = next_event(channel);
  if (request.event != RDMA_CM_EVENT_CONNECT_REQUEST) {
    printf("%s=%d ", rdma_event_str(request.event), request.status);
    return;
  }
  note_time("request", start);
  add_qp(request.id);
  DONE(rdma_accept, request.id, &(struct rdma_conn_param){0});
}

int main(int argc, char** argv) {
  DONE(fauxband_simulation_start, "default", 2, 1);
  const int rule = argc == 2 ? fauxband_fault_add(argv[1]) : 0;
  if (rule < 0) {
    puts(fauxband_last_error());
    return 1;
  }
  const struct end a = open_end(0);
  const struct end b = open_end(1);
  if (argc != 2) {
    printf("%u\n", a.qp->qp_num);
    return 0;
  }
  connect_ends(&a, &b, 14);
  if (run_transfers(&a, &b)) {
    make_other_calls(&a);
    run_connection();
  }
  note_events(a.context);
  note_events(b.context);
  printf("fired=%" PRId64 "\n", fauxband_fault_count(rule));
  return 0;
}
