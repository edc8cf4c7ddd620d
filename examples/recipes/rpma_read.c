/* A librpma client reads a server's memory: rpma_read server|client OWN_ADDRESS SERVER_ADDRESS */

#include <librpma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PORT "7204"
#define TRY(call)                                               \
  do {                                                          \
    const int error = (call);                                   \
    if (error != 0) {                                           \
      fprintf(stderr, "%s: %s\n", #call, rpma_err_2str(error)); \
      exit(1);                                                  \
    }                                                           \
  } while (0)

static char text[64];

static enum rpma_conn_event next_event(struct rpma_conn* connection) {
  enum rpma_conn_event event = RPMA_CONN_UNDEFINED;
  TRY(rpma_conn_next_event(connection, &event));
  return event;
}

static void expect(enum rpma_conn_event event, enum rpma_conn_event expected) {
  if (event == expected) return;
  fprintf(stderr, "%s\n", rpma_utils_conn_event_2str(event));
  exit(1);
}

static void serve(struct rpma_peer* peer, struct rpma_mr_local* region, const char* address) {
  char descriptor[32];
  size_t size = 0;
  struct rpma_ep* listener = NULL;
  struct rpma_conn_req* request = NULL;
  struct rpma_conn* connection = NULL;
  snprintf(text, sizeof text, "the memory of %s", address);
  TRY(rpma_mr_get_descriptor_size(region, &size));
  if (size > sizeof descriptor) abort();
  TRY(rpma_mr_get_descriptor(region, descriptor));
  TRY(rpma_ep_listen(peer, address, PORT, &listener));
  puts("listening");
  fflush(stdout);
  TRY(rpma_ep_next_conn_req(listener, NULL, &request));
  const struct rpma_conn_private_data data = {descriptor, size};
  TRY(rpma_conn_req_connect(&request, &data, &connection));
  /* If the client's last word of the handshake is late, its disconnect is the first event. */
  const enum rpma_conn_event first = next_event(connection);
  expect(first == RPMA_CONN_ESTABLISHED ? next_event(connection) : first, RPMA_CONN_CLOSED);
  TRY(rpma_conn_disconnect(connection));
  TRY(rpma_conn_delete(&connection));
  TRY(rpma_ep_shutdown(&listener));
}

static void read_from(struct rpma_peer* peer, struct rpma_mr_local* region, const char* server) {
  struct rpma_conn_req* request = NULL;
  struct rpma_conn* connection = NULL;
  struct rpma_conn_private_data data;
  struct rpma_mr_remote* remote = NULL;
  struct rpma_cq* cq = NULL;
  struct ibv_wc completion;
  TRY(rpma_conn_req_new(peer, server, PORT, NULL, &request));
  TRY(rpma_conn_req_connect(&request, NULL, &connection));
  expect(next_event(connection), RPMA_CONN_ESTABLISHED);
  TRY(rpma_conn_get_private_data(connection, &data));
  TRY(rpma_mr_remote_from_descriptor(data.ptr, data.len, &remote));
  TRY(rpma_read(connection, region, 0, remote, 0, sizeof text, RPMA_F_COMPLETION_ALWAYS, NULL));
  TRY(rpma_conn_get_cq(connection, &cq));
  TRY(rpma_cq_wait(cq));
  TRY(rpma_cq_get_wc(cq, 1, &completion, NULL));
  if (completion.status != IBV_WC_SUCCESS) abort();
  printf("read %s\n", text);
  TRY(rpma_mr_remote_delete(&remote));
  TRY(rpma_conn_disconnect(connection));
  expect(next_event(connection), RPMA_CONN_CLOSED);
  TRY(rpma_conn_delete(&connection));
}

int main(int argc, char** argv) {
  struct ibv_context* device = NULL;
  struct rpma_peer* peer = NULL;
  struct rpma_mr_local* region = NULL;
  if (argc != 4) return 2;
  TRY(rpma_utils_get_ibv_context(argv[2], RPMA_UTIL_IBV_CONTEXT_LOCAL, &device));
  TRY(rpma_peer_new(device, &peer));
  TRY(rpma_mr_reg(peer, text, sizeof text, RPMA_MR_USAGE_READ_SRC | RPMA_MR_USAGE_READ_DST,
                  &region));
  (strcmp(argv[1], "server") == 0 ? serve : read_from)(peer, region, argv[3]);
  TRY(rpma_mr_dereg(&region));
  TRY(rpma_peer_delete(&peer));
  return 0;
}
