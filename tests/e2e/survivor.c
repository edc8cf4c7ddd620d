/* Reports the first sign that a peer has gone: survivor listen|write ADDRESS
 *
 * The writer always has a request in flight, and watches its CQ, its rdma_cm channel and its
 * device's events. */

#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) Check(call, #call)

static void Check(int result, const char* call) {
  if (result == 0) return;
  perror(call);
  exit(EXIT_FAILURE);
}

static void Listen(struct rdma_cm_id* listener) {
  struct rdma_cm_id* id = NULL;
  CHECK(rdma_listen(listener, 1));
  puts("listening");
  CHECK(rdma_get_request(listener, &id));
  CHECK(rdma_accept(id, NULL));
  for (;;) pause();
}

/* Null if there has been no event. */
static const char* NextEvent(struct rdma_cm_id* id) {
  struct pollfd sources[] = {{id->channel->fd, POLLIN, 0}, {id->verbs->async_fd, POLLIN, 0}};
  struct rdma_cm_event* event = NULL;
  if (poll(sources, 2, 0) == 0) return NULL;
  if (sources[1].revents != 0) return "an asynchronous event";
  CHECK(rdma_get_cm_event(id->channel, &event));
  return rdma_event_str(event->event);
}

static const char* WriteUntilTrouble(struct rdma_cm_id* id) {
  CHECK(rdma_connect(id, NULL));
  for (uint64_t count = 0;; ++count) {
    struct ibv_wc completion;
    CHECK(rdma_post_writev(id, NULL, NULL, 0, IBV_SEND_SIGNALED, 0, 0));
    CHECK(rdma_get_send_comp(id, &completion) != 1);
    const char* event = NextEvent(id);
    if (event != NULL) return event;
    if (completion.status != IBV_WC_SUCCESS) return ibv_wc_status_str(completion.status);
    if (count == 0) puts("writing");
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  const int listens = strcmp(argv[1], "listen") == 0;
  const struct rdma_addrinfo hints = {.ai_flags = listens ? RAI_PASSIVE : 0,
                                      .ai_port_space = RDMA_PS_TCP};
  struct ibv_qp_init_attr qp = {.cap = {.max_send_wr = 1, .max_recv_wr = 1}};
  struct rdma_addrinfo* info = NULL;
  struct rdma_cm_id* id = NULL;
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  CHECK(rdma_getaddrinfo(argv[2], "7000", &hints, &info));
  CHECK(rdma_create_ep(&id, info, NULL, &qp));
  rdma_freeaddrinfo(info);
  if (listens) Listen(id);
  printf("first sign: %s\n", WriteUntilTrouble(id));
  return EXIT_SUCCESS;
}
