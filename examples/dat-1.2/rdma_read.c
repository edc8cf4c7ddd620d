/* rdma_read IA: a DAT 1.2 program, as written for Solaris. It connects two endpoints of one IA, and
 * reads from one to the other with RDMA. */

#include <dat/udat.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(call, #call)

enum { QUEUE_LENGTH = 8, TIMEOUT_US = 30 * 1000 * 1000 };

static struct {
  char from[32], to[32];
} memory = {.from = "read with DAT 1.2"};

static void check(DAT_RETURN code, const char* call) {
  const char* type = "";
  const char* subtype = "";
  if (code == DAT_SUCCESS) return;
  dat_strerror(code, &type, &subtype);
  fprintf(stderr, "%s: %s %s\n", call, type, subtype);
  exit(1);
}

static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER wanted) {
  DAT_EVENT event;
  DAT_COUNT more;
  CHECK(dat_evd_wait(evd, TIMEOUT_US, 1, &event, &more));
  if (event.event_number == wanted) return event.event_data;
  fprintf(stderr, "expected event %#x, got %#x\n", wanted, event.event_number);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: rdma_read IA\n", stderr);
    return 2;
  }
  DAT_IA_HANDLE ia;
  DAT_IA_ATTR attributes;
  DAT_PZ_HANDLE pz;
  DAT_EVD_HANDLE async = DAT_HANDLE_NULL, requests, connections, transfers;
  DAT_EP_HANDLE reader, target;
  CHECK(dat_ia_open(argv[1], QUEUE_LENGTH, &async, &ia));
  CHECK(dat_ia_query(ia, &async, DAT_IA_ALL, &attributes, 0, NULL));
  CHECK(dat_pz_create(ia, &pz));
  CHECK(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_CR_FLAG, &requests));
  CHECK(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_CONNECTION_FLAG, &connections));
  CHECK(dat_evd_create(ia, QUEUE_LENGTH, NULL, DAT_EVD_DTO_FLAG, &transfers));
  CHECK(dat_ep_create(ia, pz, transfers, transfers, connections, NULL, &reader));
  CHECK(dat_ep_create(ia, pz, transfers, transfers, connections, NULL, &target));

  DAT_PSP_HANDLE listener;
  DAT_CONN_QUAL port;
  CHECK(dat_psp_create_any(ia, &port, requests, DAT_PSP_CONSUMER_FLAG, &listener));
  CHECK(dat_ep_connect(reader, attributes.ia_address_ptr, port, TIMEOUT_US, 0, NULL,
                       DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
  const DAT_EVENT_DATA request = expect(requests, DAT_CONNECTION_REQUEST_EVENT);
  CHECK(dat_cr_accept(request.cr_arrival_event_data.cr_handle, target, 0, NULL));
  expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  expect(connections, DAT_CONNECTION_EVENT_ESTABLISHED);

  DAT_LMR_HANDLE lmr;
  DAT_LMR_TRIPLET to = {.virtual_address = (uintptr_t)memory.to,
                        .segment_length = sizeof memory.to};
  DAT_RMR_TRIPLET from = {.target_address = (uintptr_t)memory.from,
                          .segment_length = sizeof memory.from};
  CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){&memory}, sizeof memory,
                       pz, DAT_MEM_PRIV_ALL_FLAG, &lmr, &to.lmr_context, &from.rmr_context, NULL,
                       NULL));
  CHECK(dat_ep_post_rdma_read(reader, 1, &to, (DAT_DTO_COOKIE){0}, &from,
                              DAT_COMPLETION_DEFAULT_FLAG));
  const DAT_DTO_COMPLETION_STATUS status =
      expect(transfers, DAT_DTO_COMPLETION_EVENT).dto_completion_event_data.status;
  puts(status == DAT_DTO_SUCCESS ? memory.to : "the read failed");

  CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
  return status == DAT_DTO_SUCCESS ? 0 : 1;
}
