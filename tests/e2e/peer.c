/* One end of a connection, written for DAT 1.2: peer IA_NAME [srq]
 *
 * Reads one command a line, and answers each with one line. A call that fails ends the program. */

#include <arpa/inet.h>
#include <dat/udat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kDepth = 4, kSlotSize = 64, kMaxArgs = 3 };

static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE async_evd, cr_evd, connection_evd, request_evd, receive_evd;
static DAT_LMR_HANDLE lmr;
static DAT_LMR_CONTEXT lmr_context;
static DAT_RMR_HANDLE rmr;
static DAT_SRQ_HANDLE srq;
static DAT_EP_HANDLE ep;
static DAT_PSP_HANDLE psp;

/* Each slot holds a string. The window is what the peer may reach, and where reads land. */
static struct {
  char window[kSlotSize];
  char sends[kDepth][kSlotSize];
  char receives[kDepth][kSlotSize];
} memory;
static unsigned sends_posted, receives_posted;

/* The current command's arguments. Those that it lacks are empty. */
static char* args[kMaxArgs];

#define CHECK(call) Check(call, #call)

static void Check(DAT_RETURN code, const char* call) {
  const char* type = "";
  const char* subtype = "";
  if (code == DAT_SUCCESS) return;
  dat_strerror(code, &type, &subtype);
  printf("%s %s from %s\n", type, subtype, call);
  exit(EXIT_FAILURE);
}

static uint64_t Number(const char* word) { return strtoull(word, NULL, 0); }

static DAT_LMR_TRIPLET Segment(const char* start, DAT_VLEN length) {
  return (DAT_LMR_TRIPLET){lmr_context, 0, (uintptr_t)start, length};
}

static DAT_LMR_TRIPLET Outgoing(const char* text) {
  char* slot = memory.sends[sends_posted++ % kDepth];
  (void)snprintf(slot, kSlotSize, "%s", text);
  return Segment(slot, strlen(slot) + 1);
}

/* The event's number is 0 if none came in time. */
static DAT_EVENT Next(DAT_EVD_HANDLE evd, DAT_TIMEOUT timeout) {
  DAT_EVENT event = {0};
  DAT_COUNT remaining;
  const DAT_RETURN code = dat_evd_wait(evd, timeout, 1, &event, &remaining);
  if (DAT_GET_TYPE(code) != DAT_TIMEOUT_EXPIRED) CHECK(code);
  return event;
}

static DAT_CR_HANDLE NextRequest(void) {
  return Next(cr_evd, DAT_TIMEOUT_INFINITE).event_data.cr_arrival_event_data.cr_handle;
}

static const char* StatusName(DAT_DTO_COMPLETION_STATUS status) {
  if (status == DAT_DTO_SUCCESS) return "SUCCESS";
  if (status == DAT_DTO_ERR_FLUSHED) return "FLUSHED";
  return status == DAT_DTO_ERR_REMOTE_ACCESS ? "REMOTE_ACCESS" : "FAILED";
}

static void Open(char* name, int with_srq) {
  DAT_EP_ATTR attr = {.service_type = DAT_SERVICE_TYPE_RC,
                      .max_message_size = kSlotSize,
                      .max_rdma_size = kSlotSize,
                      .max_recv_dtos = kDepth,
                      .max_request_dtos = kDepth,
                      .max_recv_iov = 1,
                      .max_request_iov = 1,
                      .max_rdma_read_in = 1,
                      .max_rdma_read_out = 1,
                      .srq_soft_hw = DAT_HW_DEFAULT,
                      .max_rdma_read_iov = 1,
                      .max_rdma_write_iov = 1};
  DAT_SRQ_ATTR srq_attr = {kDepth, 1, DAT_SRQ_LW_DEFAULT};
  const DAT_REGION_DESCRIPTION region = {&memory};

  CHECK(dat_ia_open(name, kDepth, &async_evd, &ia));
  CHECK(dat_pz_create(ia, &pz));
  CHECK(dat_evd_create(ia, kDepth, NULL, DAT_EVD_CR_FLAG, &cr_evd));
  CHECK(dat_evd_create(ia, kDepth, NULL, DAT_EVD_CONNECTION_FLAG, &connection_evd));
  CHECK(dat_evd_create(ia, kDepth, NULL, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, &request_evd));
  CHECK(dat_evd_create(ia, kDepth, NULL, DAT_EVD_DTO_FLAG, &receive_evd));
  CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof memory, pz,
                       DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG, &lmr,
                       &lmr_context, NULL, NULL, NULL));
  CHECK(dat_rmr_create(pz, &rmr));
  if (with_srq) {
    CHECK(dat_srq_create(ia, pz, &srq_attr, &srq));
    CHECK(
        dat_ep_create_with_srq(ia, pz, receive_evd, request_evd, connection_evd, srq, &attr, &ep));
  } else {
    CHECK(dat_ep_create(ia, pz, receive_evd, request_evd, connection_evd, &attr, &ep));
  }
}

static void Close(void) {
  if (psp != DAT_HANDLE_NULL) CHECK(dat_psp_free(psp));
  CHECK(dat_ep_free(ep));
  if (srq != DAT_HANDLE_NULL) CHECK(dat_srq_free(srq));
  CHECK(dat_rmr_free(rmr));
  CHECK(dat_lmr_free(lmr));
  CHECK(dat_evd_free(receive_evd));
  CHECK(dat_evd_free(request_evd));
  CHECK(dat_evd_free(connection_evd));
  CHECK(dat_evd_free(cr_evd));
  CHECK(dat_pz_free(pz));
  CHECK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
}

/* Connecting */

/* listen: gives the qualifier. */
static void Listen(void) {
  DAT_CONN_QUAL qualifier;
  CHECK(dat_psp_create_any(ia, &qualifier, cr_evd, DAT_PSP_CONSUMER_FLAG, &psp));
  printf("%" PRIu64, qualifier);
}

/* connect ADDRESS QUALIFIER TEXT */
static void Connect(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {inet_addr(args[0])}};
  CHECK(dat_ep_connect(ep, (DAT_IA_ADDRESS_PTR)&address, Number(args[1]), DAT_TIMEOUT_INFINITE,
                       (DAT_COUNT)strlen(args[2]) + 1, args[2], DAT_QOS_BEST_EFFORT,
                       DAT_CONNECT_DEFAULT_FLAG));
}

/* accept TEXT: gives the request's text. */
static void Accept(void) {
  DAT_CR_HANDLE cr = NextRequest();
  DAT_CR_PARAM param;
  CHECK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &param));
  printf("%.*s", param.private_data_size, (char*)param.private_data);
  CHECK(dat_cr_accept(cr, ep, (DAT_COUNT)strlen(args[0]) + 1, args[0]));
}

static void Reject(void) { CHECK(dat_cr_reject(NextRequest())); }

static void Disconnect(void) { CHECK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG)); }

/* connection [MILLISECONDS]: gives the next connection event, and its text. */
static void AwaitConnection(void) {
  static const char* const kNames[] = {
      "ESTABLISHED",  "PEER_REJECTED", "NON_PEER_REJECTED", "ACCEPT_COMPLETION_ERROR",
      "DISCONNECTED", "BROKEN",        "TIMED_OUT",         "UNREACHABLE"};
  const DAT_EVENT event =
      Next(connection_evd, *args[0] != '\0' ? Number(args[0]) * 1000 : DAT_TIMEOUT_INFINITE);
  const DAT_CONNECTION_EVENT_DATA* data = &event.event_data.connect_event_data;
  if (event.event_number == 0) return;
  printf("%s", kNames[event.event_number - DAT_CONNECTION_EVENT_ESTABLISHED]);
  if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED && data->private_data_size > 0) {
    printf(" %.*s", data->private_data_size, (char*)data->private_data);
  }
}

/* query: gives what the endpoint and its SRQ say of themselves. */
static void Query(void) {
  DAT_EP_PARAM param;
  DAT_SRQ_PARAM shared;
  CHECK(dat_ep_query(ep, DAT_EP_FIELD_ALL, &param));
  if (param.ep_state == DAT_EP_STATE_CONNECTED) {
    printf("connected to %s",
           inet_ntoa(((struct sockaddr_in*)param.remote_ia_address_ptr)->sin_addr));
  }
  if (param.srq_handle == DAT_HANDLE_NULL) return;
  CHECK(dat_srq_query(param.srq_handle, DAT_SRQ_FIELD_ALL, &shared));
  if (shared.srq_state == DAT_SRQ_STATE_OPERATIONAL)
    printf(", %d shared", shared.outstanding_dto_count);
}

/* Posting */

static void PostReceive(void) {
  const DAT_DTO_COOKIE slot = {memory.receives[receives_posted++ % kDepth]};
  DAT_LMR_TRIPLET segment = Segment(slot.as_ptr, kSlotSize);
  if (srq != DAT_HANDLE_NULL) {
    CHECK(dat_srq_post_recv(srq, 1, &segment, slot));
  } else {
    CHECK(dat_ep_post_recv(ep, 1, &segment, slot, DAT_COMPLETION_DEFAULT_FLAG));
  }
}

/* send TEXT */
static void Send(void) {
  DAT_LMR_TRIPLET segment = Outgoing(args[0]);
  CHECK(dat_ep_post_send(ep, 1, &segment, (DAT_DTO_COOKIE){NULL}, DAT_COMPLETION_DEFAULT_FLAG));
}

/* write KEY ADDRESS TEXT */
static void Write(void) {
  const DAT_RMR_TRIPLET remote = {Number(args[0]), 0, Number(args[1]), kSlotSize};
  DAT_LMR_TRIPLET segment = Outgoing(args[2]);
  CHECK(dat_ep_post_rdma_write(ep, 1, &segment, (DAT_DTO_COOKIE){NULL}, &remote,
                               DAT_COMPLETION_DEFAULT_FLAG));
}

/* read KEY ADDRESS */
static void Read(void) {
  const DAT_RMR_TRIPLET remote = {Number(args[0]), 0, Number(args[1]), kSlotSize};
  DAT_LMR_TRIPLET segment = Segment(memory.window, kSlotSize);
  CHECK(dat_ep_post_rdma_read(ep, 1, &segment, (DAT_DTO_COOKIE){NULL}, &remote,
                              DAT_COMPLETION_DEFAULT_FLAG));
}

/* bind [TEXT]: gives the window's key and address. Without a text it unbinds. */
static void Bind(void) {
  const DAT_LMR_TRIPLET range =
      *args[0] != '\0' ? Segment(memory.window, kSlotSize) : (DAT_LMR_TRIPLET){0};
  DAT_RMR_CONTEXT key;
  (void)snprintf(memory.window, kSlotSize, "%s", args[0]);
  CHECK(dat_rmr_bind(rmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG,
                     ep, (DAT_RMR_COOKIE){NULL}, DAT_COMPLETION_DEFAULT_FLAG, &key));
  printf("%" PRIu32 " %" PRIu64, key, range.virtual_address);
}

/* Completing */

/* done: gives the status of the next request, and the length that it moved. */
static void AwaitRequest(void) {
  const DAT_EVENT event = Next(request_evd, DAT_TIMEOUT_INFINITE);
  const DAT_DTO_COMPLETION_EVENT_DATA* data = &event.event_data.dto_completion_event_data;
  if (event.event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
    printf("bind %s", StatusName(event.event_data.rmr_completion_event_data.status));
    return;
  }
  printf("%s", StatusName(data->status));
  if (data->status == DAT_DTO_SUCCESS) printf(" %" PRIu64, data->transfered_length);
}

/* received: gives the next message, or why there is none. */
static void AwaitReceive(void) {
  const DAT_DTO_COMPLETION_EVENT_DATA data =
      Next(receive_evd, DAT_TIMEOUT_INFINITE).event_data.dto_completion_event_data;
  printf("%s",
         data.status == DAT_DTO_SUCCESS ? (char*)data.user_cookie.as_ptr : StatusName(data.status));
}

static void ShowWindow(void) { printf("%s", memory.window); }

static const struct {
  const char* name;
  void (*run)(void);
} kCommands[] = {
    {"listen", Listen},
    {"connect", Connect},
    {"accept", Accept},
    {"reject", Reject},
    {"disconnect", Disconnect},
    {"connection", AwaitConnection},
    {"query", Query},
    {"receive", PostReceive},
    {"send", Send},
    {"write", Write},
    {"read", Read},
    {"bind", Bind},
    {"done", AwaitRequest},
    {"received", AwaitReceive},
    {"window", ShowWindow},
};

static char* NextWord(char* line) {
  char* word = strtok(line, " \n");
  return word != NULL ? word : "";
}

/* False if there is no such command, as for "quit". */
static int Run(char* line) {
  const char* name = NextWord(line);
  for (int i = 0; i < kMaxArgs; ++i) args[i] = NextWord(NULL);
  for (size_t i = 0; i < sizeof kCommands / sizeof kCommands[0]; ++i) {
    if (strcmp(kCommands[i].name, name) != 0) continue;
    /* The arrow sets the answer apart from what the libraries print. */
    printf("=> ");
    kCommands[i].run();
    putchar('\n');
    return fflush(stdout) == 0;
  }
  return 0;
}

int main(int argc, char** argv) {
  char line[256];
  if (argc < 2) return EXIT_FAILURE;
  Open(argv[1], argc > 2);
  while (fgets(line, sizeof line, stdin) != NULL && Run(line)) {
  }
  Close();
  return EXIT_SUCCESS;
}
