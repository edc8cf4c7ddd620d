/* server IA: prints the port that it listens on, and answers one client's message in capitals. */

#include <ctype.h>

#include "common.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: server IA\n", stderr);
    return 2;
  }
  static struct side side;
  open_side(&side, argv[1]);

  DAT_EVD_HANDLE requests;
  DAT_PSP_HANDLE listener;
  DAT_CONN_QUAL port;
  CHECK(dat_evd_create(side.ia, QUEUE_LENGTH, NULL, DAT_EVD_CR_FLAG, &requests));
  CHECK(dat_psp_create_any(side.ia, &port, requests, DAT_PSP_CONSUMER_FLAG, &listener));
  printf("%llu\n", (unsigned long long)port);
  fflush(stdout);

  const DAT_EVENT request = expect(requests, DAT_CONNECTION_REQUEST_EVENT);
  CHECK(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, side.ep, 0, NULL));
  expect(side.connections, DAT_CONNECTION_EVENT_ESTABLISHED);

  expect(side.transfers, DAT_DTO_COMPLETION_EVENT);
  for (size_t i = 0; side.messages.in[i] != '\0'; ++i) {
    side.messages.out[i] = (char)toupper((unsigned char)side.messages.in[i]);
  }
  post_send(&side);

  /* The client leaves once it has the answer. An abrupt close frees all of the IA's objects. */
  expect(side.connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  CHECK(dat_ia_close(side.ia, DAT_CLOSE_ABRUPT_FLAG));
  return 0;
}
