/* One node of a cluster that elects a leader: node INDEX ADDRESS...
 *
 * Each node publishes the set of nodes that it can reach, and reads that of the others by RDMA. A
 * read that fails is the failure detector. The leader is the lowest node that this one, or one that
 * it reaches, can reach. With -DHASTY it asks no others, which is a bug. */

#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { kMaxNodes = 8, kHeartbeatMicroseconds = 10000 };

/* What two nodes tell each other as they connect. */
struct Hello {
  uint64_t views;
  uint32_t rkey;
  uint32_t index;
};

static struct {
  struct rdma_cm_id* id;
  struct Hello hello;
} peers[kMaxNodes];

/* For each node, a bit for each node that it reaches. */
static uint8_t views[kMaxNodes];
static struct ibv_mr* mr;

static void Require(int ok, const char* call) {
  if (ok) return;
  perror(call);
  exit(EXIT_FAILURE);
}

static struct rdma_cm_id* Endpoint(const char* address, int flags) {
  const struct rdma_addrinfo hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
  struct ibv_qp_init_attr qp = {.cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1}};
  struct rdma_addrinfo* info = NULL;
  struct rdma_cm_id* id = NULL;
  Require(rdma_getaddrinfo(address, "7471", &hints, &info) == 0, "rdma_getaddrinfo");
  Require(rdma_create_ep(&id, info, NULL, &qp) == 0, "rdma_create_ep");
  rdma_freeaddrinfo(info);
  return id;
}

static void Remember(struct rdma_cm_id* id) {
  struct Hello hello;
  memcpy(&hello, id->event->param.conn.private_data, sizeof hello);
  peers[hello.index].id = id;
  peers[hello.index].hello = hello;
}

/* Connects to the nodes before this one, and accepts those after it. */
static void Join(int self, int count, char** addresses) {
  struct rdma_cm_id* listener = Endpoint(addresses[self], RAI_PASSIVE);
  mr = rdma_reg_read(listener, views, sizeof views);
  Require(mr != NULL, "rdma_reg_read");
  Require(rdma_listen(listener, count) == 0, "rdma_listen");
  puts("listening");

  const struct Hello hello = {(uintptr_t)views, mr->rkey, self};
  struct rdma_conn_param param = {.private_data = &hello,
                                  .private_data_len = sizeof hello,
                                  .responder_resources = 1,
                                  .initiator_depth = 1,
                                  .retry_count = 7};
  for (int node = 0; node < self; ++node) {
    struct rdma_cm_id* id = Endpoint(addresses[node], 0);
    Require(rdma_connect(id, &param) == 0, "rdma_connect");
    Remember(id);
  }
  for (int node = self + 1; node < count; ++node) {
    struct rdma_cm_id* id = NULL;
    Require(rdma_get_request(listener, &id) == 0, "rdma_get_request");
    Remember(id);
    Require(rdma_accept(id, &param) == 0, "rdma_accept");
  }
}

static int ReadView(int node) {
  const struct Hello* hello = &peers[node].hello;
  struct ibv_wc completion;
  Require(rdma_post_read(peers[node].id, NULL, &views[node], 1, mr, IBV_SEND_SIGNALED,
                         hello->views + node, hello->rkey) == 0,
          "rdma_post_read");
  Require(rdma_get_send_comp(peers[node].id, &completion) == 1, "rdma_get_send_comp");
  return completion.status == IBV_WC_SUCCESS;
}

/* One heartbeat. Gives the leader. */
static int Elect(int self, int count) {
  int vouched_for = 0;
  for (int node = 0; node < count; ++node) {
    if (node == self || !(views[self] >> node & 1)) continue;
    if (ReadView(node)) {
      vouched_for |= views[node];
    } else {
      views[self] &= ~(1 << node);
    }
  }
#ifdef HASTY
  vouched_for = 0;
#endif
  return ffs(views[self] | vouched_for) - 1;
}

int main(int argc, char** argv) {
  const int count = argc - 2;
  const int self = count > 0 ? (int)strtol(argv[1], NULL, 10) : -1;
  if (self < 0 || self >= count || count > kMaxNodes) {
    (void)fputs("usage: node INDEX ADDRESS...\n", stderr);
    return EXIT_FAILURE;
  }
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  views[self] = (1 << count) - 1;
  Join(self, count, argv + 2);

  for (int last_view = 0, last_leader = -1;; usleep(kHeartbeatMicroseconds)) {
    const int leader = Elect(self, count);
    if (views[self] == last_view && leader == last_leader) continue;
    last_view = views[self];
    last_leader = leader;
    printf("leader %d, reaches", leader);
    for (int node = 0; node < count; ++node) {
      if (views[self] >> node & 1) printf(" %d", node);
    }
    putchar('\n');
  }
}
