/* What the client and the server share: one endpoint, with a message each way. */

#ifndef COMMON_H_
#define COMMON_H_

#include <dat2/udat.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

enum { QUEUE_LENGTH = 8, TIMEOUT_US = 30 * 1000 * 1000 };

struct side {
  DAT_IA_HANDLE ia;
  DAT_EVD_HANDLE connections, transfers;
  DAT_EP_HANDLE ep;
  DAT_LMR_CONTEXT key;
  struct {
    char in[256], out[256];
  } messages;
};

static inline void check(DAT_RETURN code, const char* call) {
  const char* type = "";
  const char* subtype = "";
  if (code == DAT_SUCCESS) return;
  dat_strerror(code, &type, &subtype);
  fprintf(stderr, "%s: %s %s\n", call, type, subtype);
  exit(1);
}

/* Waits for the next event, which must be of this kind and must not report a failure. */
static inline DAT_EVENT expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER wanted) {
  DAT_EVENT event;
  DAT_COUNT more;
  CHECK(dat_evd_wait(evd, TIMEOUT_US, 1, &event, &more));
  if (event.event_number != wanted) {
    fprintf(stderr, "expected event %#x, got %#x\n", wanted, event.event_number);
    exit(1);
  }
  if (wanted == DAT_DTO_COMPLETION_EVENT && event.event_data.dto_completion_event_data.status) {
    fprintf(stderr, "a transfer failed: %d\n", event.event_data.dto_completion_event_data.status);
    exit(1);
  }
  return event;
}

/* Opens an IA, makes an endpoint, and posts the receive for the peer's message. */
static inline void open_side(struct side* side, char* ia_name) {
  DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
  DAT_PZ_HANDLE pz;
  DAT_LMR_HANDLE lmr;
  CHECK(dat_ia_open(ia_name, QUEUE_LENGTH, &async, &side->ia));
  CHECK(dat_pz_create(side->ia, &pz));
  CHECK(dat_evd_create(side->ia, QUEUE_LENGTH, NULL, DAT_EVD_CONNECTION_FLAG, &side->connections));
  CHECK(dat_evd_create(side->ia, QUEUE_LENGTH, NULL, DAT_EVD_DTO_FLAG, &side->transfers));
  CHECK(dat_ep_create(side->ia, pz, side->transfers, side->transfers, side->connections, NULL,
                      &side->ep));
  CHECK(dat_lmr_create(side->ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){&side->messages},
                       sizeof side->messages, pz,
                       DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG, DAT_VA_TYPE_VA,
                       &lmr, &side->key, NULL, NULL, NULL));
  DAT_LMR_TRIPLET in = {(uintptr_t)side->messages.in, sizeof side->messages.in - 1, side->key};
  CHECK(dat_ep_post_recv(side->ep, 1, &in, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_DEFAULT_FLAG));
}

static inline void post_send(struct side* side) {
  DAT_LMR_TRIPLET out = {(uintptr_t)side->messages.out, strlen(side->messages.out), side->key};
  CHECK(dat_ep_post_send(side->ep, 1, &out, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_DEFAULT_FLAG));
}

#endif
