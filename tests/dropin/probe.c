// Sends a message to itself through rdma_cm, and says so. BUILD links it in several ways.

#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef WITH_VENDOR_LIBRARIES
#include <infiniband/efadv.h>
#include <infiniband/mlx5dv.h>
#endif

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

// More than the emulator moves within a call, so that its own thread has a part.
enum { kSize = 16 << 20 };
static char sent[kSize];
static char received[kSize];

static struct rdma_cm_id* Endpoint(int flags) {
  const struct rdma_addrinfo hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
  struct ibv_qp_init_attr qp = {.cap = {1, 1, 1, 1}, .sq_sig_all = 1};
  struct rdma_addrinfo* info = NULL;
  struct rdma_cm_id* id = NULL;
  CHECK(rdma_getaddrinfo("127.0.0.1", "7471", &hints, &info) == 0);
  CHECK(rdma_create_ep(&id, info, NULL, &qp) == 0);
  rdma_freeaddrinfo(info);
  return id;
}

static void* Receive(void* listener) {
  struct rdma_cm_id* id = NULL;
  struct ibv_wc wc;
  CHECK(rdma_get_request(listener, &id) == 0);
  struct ibv_mr* region = rdma_reg_msgs(id, received, kSize);
  CHECK(region && rdma_post_recv(id, NULL, received, kSize, region) == 0);
  CHECK(rdma_accept(id, NULL) == 0);
  CHECK(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
  CHECK(memcmp(sent, received, kSize) == 0);
  CHECK(rdma_dereg_mr(region) == 0);
  return id;
}

int main(void) {
  memset(sent, 'x', kSize);
  struct rdma_cm_id* listener = Endpoint(RAI_PASSIVE);
  pthread_t receiver;
  CHECK(rdma_listen(listener, 1) == 0 && pthread_create(&receiver, NULL, Receive, listener) == 0);

  struct rdma_cm_id* id = Endpoint(0);
  struct ibv_mr* region = rdma_reg_msgs(id, sent, kSize);
  struct ibv_wc wc;
  void* accepted = NULL;
  CHECK(region && rdma_connect(id, NULL) == 0);
  CHECK(rdma_post_send(id, NULL, sent, kSize, region, 0) == 0);
  CHECK(rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
  CHECK(pthread_join(receiver, &accepted) == 0 && rdma_dereg_mr(region) == 0);

#ifdef WITH_VENDOR_LIBRARIES
  struct mlx5dv_context mlx5 = {0};
  struct efadv_device_attr efa;
  CHECK(!mlx5dv_is_supported(id->verbs->device));
  CHECK(mlx5dv_query_device(id->verbs, &mlx5) == EOPNOTSUPP);
  CHECK(efadv_query_device(id->verbs, &efa, sizeof efa) == EOPNOTSUPP);
#endif

  printf("delivered on %s\n", ibv_get_device_name(id->verbs->device));
  rdma_destroy_ep(id);
  rdma_destroy_ep(accepted);
  rdma_destroy_ep(listener);
  return 0;
}
