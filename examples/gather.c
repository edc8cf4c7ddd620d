/* A test of three processes that seldom fails: two workers each send a result to a collector.
 *
 * The collector takes the workers to connect in the order in which it has started them. With
 * -DFIXED it goes by the rank that each sends with its request. */

#undef NDEBUG
#include <assert.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kWorkers = 2 };

static void Require(int ok, const char* call) {
  if (ok) return;
  perror(call);
  exit(EXIT_FAILURE);
}

static struct rdma_cm_id* Endpoint(int flags) {
  const struct rdma_addrinfo hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
  struct ibv_qp_init_attr qp = {.cap = {1, 1, 1, 1}, .sq_sig_all = 1};
  struct rdma_addrinfo* info = NULL;
  struct rdma_cm_id* id = NULL;
  Require(rdma_getaddrinfo("127.0.0.1", "7471", &hints, &info) == 0, "rdma_getaddrinfo");
  Require(rdma_create_ep(&id, info, NULL, &qp) == 0, "rdma_create_ep");
  rdma_freeaddrinfo(info);
  return id;
}

static void Work(int rank) {
  int result = 100 + rank;
  struct rdma_cm_id* id = Endpoint(0);
  struct ibv_mr* mr = rdma_reg_msgs(id, &result, sizeof result);
  struct rdma_conn_param param = {
      .private_data = &rank, .private_data_len = sizeof rank, .retry_count = 7};
  struct ibv_wc completion;
  Require(rdma_connect(id, &param) == 0, "rdma_connect");
  Require(rdma_post_send(id, NULL, &result, sizeof result, mr, 0) == 0, "rdma_post_send");
  Require(rdma_get_send_comp(id, &completion) == 1 && completion.status == IBV_WC_SUCCESS, "send");
  rdma_dereg_mr(mr);
  rdma_destroy_ep(id);
}

static void Collect(struct rdma_cm_id* listener) {
  int results[kWorkers];
  struct rdma_cm_id* ids[kWorkers];
  struct ibv_mr* mr = rdma_reg_msgs(listener, results, sizeof results);
  for (int arrival = 0; arrival < kWorkers; ++arrival) {
    struct rdma_cm_id* id = NULL;
    struct ibv_wc completion;
    Require(rdma_get_request(listener, &id) == 0, "rdma_get_request");
    int rank = arrival;
#ifdef FIXED
    memcpy(&rank, id->event->param.conn.private_data, sizeof rank);
#endif
    Require(rdma_post_recv(id, NULL, &results[rank], sizeof *results, mr) == 0, "rdma_post_recv");
    Require(rdma_accept(id, NULL) == 0, "rdma_accept");
    Require(rdma_get_recv_comp(id, &completion) == 1 && completion.status == IBV_WC_SUCCESS,
            "receive");
    ids[arrival] = id;
  }
  for (int status = 0; wait(&status) > 0;) assert(status == 0);
  for (int rank = 0; rank < kWorkers; ++rank) assert(results[rank] == 100 + rank);
  for (int arrival = 0; arrival < kWorkers; ++arrival) rdma_destroy_ep(ids[arrival]);
  rdma_dereg_mr(mr);
}

int main(void) {
  struct rdma_cm_id* listener = Endpoint(RAI_PASSIVE);
  Require(rdma_listen(listener, kWorkers) == 0, "rdma_listen");
  for (int rank = 0; rank < kWorkers; ++rank) {
    if (fork() == 0) {
      Work(rank);
      return EXIT_SUCCESS;
    }
    usleep(2000); /* Surely long enough for it to connect. */
  }
  Collect(listener);
  rdma_destroy_ep(listener);
  puts("PASSED");
  return EXIT_SUCCESS;
}
