/* client IA ADDRESS PORT TEXT: sends TEXT to the server, and prints the answer. */

#include <arpa/inet.h>

#include "common.h"

int main(int argc, char** argv) {
  struct sockaddr_in server = {.sin_family = AF_INET};
  if (argc != 5 || inet_pton(AF_INET, argv[2], &server.sin_addr) != 1) {
    fputs("usage: client IA IPV4_ADDRESS PORT TEXT\n", stderr);
    return 2;
  }
  static struct side side;
  open_side(&side, argv[1]);

  CHECK(dat_ep_connect(side.ep, (DAT_IA_ADDRESS_PTR)&server, strtoull(argv[3], NULL, 10),
                       TIMEOUT_US, 0, NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
  expect(side.connections, DAT_CONNECTION_EVENT_ESTABLISHED);

  snprintf(side.messages.out, sizeof side.messages.out, "%s", argv[4]);
  post_send(&side);
  /* The send and the receive, in either order. */
  expect(side.transfers, DAT_DTO_COMPLETION_EVENT);
  expect(side.transfers, DAT_DTO_COMPLETION_EVENT);
  puts(side.messages.in);

  CHECK(dat_ep_disconnect(side.ep, DAT_CLOSE_GRACEFUL_FLAG));
  expect(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  CHECK(dat_ia_close(side.ia, DAT_CLOSE_ABRUPT_FLAG));
  return 0;
}
