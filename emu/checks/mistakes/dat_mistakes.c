// Mistakes with DAT. See mistakes.h.

#include <dat2/udat.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "emu/checks/mistakes/mistakes.h"

#define OK(call) NEED((call) == DAT_SUCCESS)

enum { kSize = 64, kPort = 7471, kPatience = 30000000 };

// The provider's own thread may poll a completion early, which hides a mistake with its buffer.
// It is awake only just after a wait that slept.
enum { kRounds = 100 };

struct side {
  DAT_EVD_HANDLE connections;
  DAT_EVD_HANDLE transfers;
  DAT_EP_HANDLE ep;
  DAT_LMR_HANDLE lmr;
  DAT_LMR_TRIPLET all;
  char buffer[kSize];
};

static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE requests;
static struct side a, b;

static DAT_LMR_TRIPLET register_memory(void* memory, DAT_LMR_HANDLE* lmr) {
  DAT_LMR_TRIPLET all = {(uintptr_t)memory, kSize};
  OK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){.for_va = memory}, kSize, pz,
                    DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, lmr, &all.lmr_context, NULL, NULL,
                    NULL));
  return all;
}

static void register_buffer(struct side* side) {
  side->all = register_memory(side->buffer, &side->lmr);
}

static void open_side(struct side* side) {
  OK(dat_evd_create(ia, 8, NULL, DAT_EVD_CONNECTION_FLAG, &side->connections));
  OK(dat_evd_create(ia, 8, NULL, DAT_EVD_DTO_FLAG, &side->transfers));
  OK(dat_ep_create(ia, pz, side->transfers, side->transfers, side->connections, NULL, &side->ep));
  register_buffer(side);
}

static void open_ia(void) {
  DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
  OK(dat_ia_open("faux0", 8, &async, &ia));
  OK(dat_pz_create(ia, &pz));
  OK(dat_evd_create(ia, 8, NULL, DAT_EVD_CR_FLAG, &requests));
  open_side(&a);
  open_side(&b);
}

// An abrupt close is DAT's way to free everything, and so no leak.
static void close_ia(void) { OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG)); }

static DAT_EVENT expect_event(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  OK(dat_evd_wait(evd, kPatience, 1, &event, &more));
  NEED(event.event_number == number);
  return event;
}

static void start_listening(void) {
  DAT_PSP_HANDLE psp = NULL;
  OK(dat_psp_create(ia, kPort, requests, DAT_PSP_CONSUMER_FLAG, &psp));
}

static void start_connecting(int private_size) {
  static char private_data[92];
  DAT_IA_ATTR attributes;
  OK(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL));
  OK(dat_ep_connect(a.ep, attributes.ia_address_ptr, kPort, kPatience, private_size, private_data,
                    DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

static void accept_request(void) {
  const DAT_EVENT request = expect_event(requests, DAT_CONNECTION_REQUEST_EVENT);
  OK(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, b.ep, 0, NULL));
  expect_event(a.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
  expect_event(b.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void set_up(int private_size) {
  open_ia();
  start_listening();
  start_connecting(private_size);
  accept_request();
}

static void receive_into(DAT_LMR_TRIPLET segment) {
  OK(dat_ep_post_recv(b.ep, 1, &segment, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_DEFAULT_FLAG));
}

static void post_receive(void) { receive_into(b.all); }

static DAT_RETURN try_to_send(void) {
  return dat_ep_post_send(a.ep, 1, &a.all, (DAT_DTO_COOKIE){0}, DAT_COMPLETION_DEFAULT_FLAG);
}

static DAT_DTO_COMPLETION_STATUS next_status(void) {
  return expect_event(a.transfers, DAT_DTO_COMPLETION_EVENT)
      .event_data.dto_completion_event_data.status;
}

static void complete(void) { NEED(next_status() == DAT_DTO_SUCCESS); }

static void buffer_changed(bool buggy) {
  set_up(0);
  for (int round = 0; round < kRounds; ++round) {
    post_receive();
    OK(try_to_send());
    if (buggy) ++a.buffer[0];
    complete();
    ++a.buffer[1];
    expect_event(b.transfers, DAT_DTO_COMPLETION_EVENT);
  }
  close_ia();
}

static void early_deregister(bool buggy) {
  set_up(0);
  for (int round = 0; round < kRounds; ++round) {
    post_receive();
    OK(try_to_send());
    if (buggy) OK(dat_lmr_free(a.lmr));
    complete();
    if (!buggy) OK(dat_lmr_free(a.lmr));
    register_buffer(&a);
    expect_event(b.transfers, DAT_DTO_COMPLETION_EVENT);
  }
  close_ia();
}

static void rnr(bool buggy) {
  set_up(0);
  if (!buggy) post_receive();
  OK(try_to_send());
  if (buggy) {
    // The receiver waits for something else first.
    DAT_EVENT event;
    DAT_COUNT more = 0;
    NEED(DAT_GET_TYPE(dat_evd_wait(requests, 500000, 1, &event, &more)) == DAT_TIMEOUT_EXPIRED);
    post_receive();
  }
  complete();
  close_ia();
}

static void late_listen(bool buggy) {
  open_ia();
  if (!buggy) start_listening();
  start_connecting(0);
  if (buggy) start_listening();
  accept_request();
  close_ia();
}

static void private_data(bool buggy) {
  set_up(buggy ? 57 : 56);
  close_ia();
}

static void leak(bool buggy) {
  open_ia();
  if (!buggy) close_ia();
}

static void receive_written(bool buggy) {
  set_up(0);
  // finds target-changed
  post_receive();
  if (buggy) ++b.buffer[0];
  OK(try_to_send());
  complete();
  close_ia();
}

static void two_receives(bool buggy) {
  set_up(0);
  post_receive();
  // finds overlap
  receive_into(buggy ? b.all : a.all);
  close_ia();
}

static void free_receive(bool buggy) {
  set_up(0);
  void* block = malloc(kSize);
  DAT_LMR_HANDLE lmr = NULL;
  receive_into(register_memory(block, &lmr));
  if (!buggy) close_ia();
  // finds early-free
  free(block);
  if (buggy) close_ia();
}

static void stale_pages(bool buggy) {
  set_up(0);
  void* page = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  DAT_LMR_HANDLE lmr = NULL;
  DAT_LMR_TRIPLET cached = register_memory(page, &lmr);
  // finds stale-region
  NEED(madvise(page, kSize, MADV_DONTNEED) == 0);
  if (!buggy) cached = register_memory(page, &lmr);
  receive_into(cached);
  close_ia();
}

// The next two are no cases for a check: they fail outright, and are explained.

static void short_receive(bool buggy) {
  set_up(0);
  if (buggy) b.all.segment_length = kSize - 1;
  post_receive();
  OK(try_to_send());
  NEED((next_status() != DAT_DTO_SUCCESS) == buggy);
  close_ia();
}

static void unconnected(bool buggy) {
  open_ia();
  for (int tries = 0; buggy && tries < 500; ++tries) NEED(try_to_send() != DAT_SUCCESS);
  close_ia();
}

static atomic_bool is_pending;

static void* reap_one(void* unused) {
  complete();
  NEED(is_pending);
  return unused;
}

// Another thread may take the event before the post has returned. Only an unlucky schedule shows
// it.
static void noted_after_post(bool buggy) {
  set_up(0);
  post_receive();
  pthread_t reaper;
  NEED(pthread_create(&reaper, NULL, reap_one, NULL) == 0);
  if (!buggy) is_pending = true;
  OK(try_to_send());
  is_pending = true;
  NEED(pthread_join(reaper, NULL) == 0);
  expect_event(b.transfers, DAT_DTO_COMPLETION_EVENT);
  close_ia();
}

int main(int argc, char** argv) {
  static const struct mistake kMistakes[] = {
      {"buffer-changed", buffer_changed},
      {"early-deregister", early_deregister},
      {"rnr", rnr},
      {"late-listen", late_listen},
      {"private-data", private_data},
      {"leak", leak},
      {"receive-written", receive_written},
      {"two-receives", two_receives},
      {"free-receive", free_receive},
      {"stale-pages", stale_pages},
      {"short-receive", short_receive},
      {"unconnected", unconnected},
      {"noted-after-post", noted_after_post},
      {NULL},
  };
  return run_mistake(kMistakes, argc, argv);
}
