/* An ordinary rdma_cm and verbs program: rdma_write ADDRESS
 *
 * A thread listens on ADDRESS and offers a buffer. The main thread connects, writes to the buffer
 * with RDMA, and reads it back. */

#include <pthread.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(ok) ((ok) ? (void)0 : fail(#ok))

enum { SIZE = 64 * 1024 };

/* Goes to the client as the private data of the accept. */
struct offer {
  uint64_t address;
  uint32_t key;
};

_Noreturn static void fail(const char* what) {
  perror(what);
  exit(1);
}

static struct rdma_cm_id* make_endpoint(const char* address, int flags) {
  const struct rdma_addrinfo hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
  struct ibv_qp_init_attr queues = {.cap = {1, 1, 1, 1}, .sq_sig_all = 1};
  struct rdma_addrinfo* found;
  struct rdma_cm_id* id;
  CHECK(rdma_getaddrinfo(address, "7471", &hints, &found) == 0);
  CHECK(rdma_create_ep(&id, found, NULL, &queues) == 0);
  rdma_freeaddrinfo(found);
  return id;
}

static void* serve(void* listener) {
  static char buffer[SIZE];
  struct rdma_cm_id* id;
  CHECK(rdma_get_request(listener, &id) == 0);
  struct ibv_mr* region =
      ibv_reg_mr(id->pd, buffer, sizeof buffer,
                 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
  CHECK(region != NULL);
  const struct offer offer = {(uintptr_t)buffer, region->rkey};
  struct rdma_conn_param reply = {
      .private_data = &offer, .private_data_len = sizeof offer, .responder_resources = 1};
  CHECK(rdma_accept(id, &reply) == 0);

  struct rdma_cm_event* disconnected;
  CHECK(rdma_get_cm_event(id->channel, &disconnected) == 0);
  rdma_ack_cm_event(disconnected);
  rdma_disconnect(id);
  ibv_dereg_mr(region);
  rdma_destroy_ep(id);
  return NULL;
}

static void await_completion(struct rdma_cm_id* id) {
  struct ibv_wc completion;
  CHECK(rdma_get_send_comp(id, &completion) == 1);
  if (completion.status == IBV_WC_SUCCESS) return;
  fprintf(stderr, "the transfer failed: %s\n", ibv_wc_status_str(completion.status));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: rdma_write ADDRESS\n", stderr);
    return 2;
  }
  struct rdma_cm_id* listener = make_endpoint(argv[1], RAI_PASSIVE);
  pthread_t server;
  CHECK(rdma_listen(listener, 1) == 0);
  CHECK(pthread_create(&server, NULL, serve, listener) == 0);

  struct rdma_cm_id* id = make_endpoint(argv[1], 0);
  struct offer offer;
  CHECK(rdma_connect(id, &(struct rdma_conn_param){.initiator_depth = 1, .retry_count = 7}) == 0);
  memcpy(&offer, id->event->param.conn.private_data, sizeof offer);

  static struct {
    unsigned char out[SIZE], back[SIZE];
  } data;
  for (int i = 0; i < SIZE; ++i) data.out[i] = i % 251;
  struct ibv_mr* region = rdma_reg_msgs(id, &data, sizeof data);
  CHECK(region != NULL);
  CHECK(rdma_post_write(id, NULL, data.out, SIZE, region, 0, offer.address, offer.key) == 0);
  await_completion(id);
  CHECK(rdma_post_read(id, NULL, data.back, SIZE, region, 0, offer.address, offer.key) == 0);
  await_completion(id);
  const int same = memcmp(data.out, data.back, SIZE) == 0;
  puts(same ? "read back what was written" : "the data differs");

  rdma_disconnect(id);
  pthread_join(server, NULL);
  ibv_dereg_mr(region);
  rdma_destroy_ep(id);
  rdma_destroy_ep(listener);
  return same ? 0 : 1;
}
