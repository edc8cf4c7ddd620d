// Mistakes about who owns memory, objects and events. See mistakes.h.
//
// A comment "finds CHECK" stands before the line that the finding of that check must name.

#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include "emu/checks/mistakes/verbs_requests.h"

enum { kRounds = 1000, kBadRound = 777, kPage = 4096 };

static void exchange_unrelated_messages(void) {
  receive_into(&c, word(&c, 0));
  send_from(&d, word(&d, 0));
  complete(&c);
  complete(&d);
}

static void stop_traffic(void) {
  close_side(&c);
  close_side(&d);
}

static char* map(void* place, size_t size) {
  char* start =
      mmap(place, size, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | (place != NULL ? MAP_FIXED_NOREPLACE : 0), -1, 0);
  NEED(start != MAP_FAILED);
  return start;
}

// A thread that runs for the first time maps 128 MiB for its heap, in any gap that is large enough.
// This page has neighbours, so its place stays free once it is unmapped.
static void* new_page(void) { return map(NULL, (size_t)3 * kPage) + kPage; }

static struct ibv_mr* register_memory(struct side* side, void* memory, size_t size) {
  struct ibv_mr* region =
      ibv_reg_mr(side->pd, memory, size, IBV_ACCESS_LOCAL_WRITE | kRemoteRights);
  NEED(region != NULL);
  return region;
}

static void write_from(struct ibv_sge segment) {
  post(&a, IBV_WR_RDMA_WRITE, segment, b.mr, IBV_SEND_SIGNALED);
}

// Completions of another QP say nothing of this one.
static void source_in_traffic(bool buggy) {
  set_up(kCqSize);
  start_traffic();
  for (int round = 0; round < kRounds; ++round) {
    receive_into(&b, word(&b, 0));
    // finds buffer-changed
    send_from(&a, word(&a, 0));
    exchange_unrelated_messages();
    if (buggy && round == kBadRound) ++a.buffer[0];
    complete(&a);
    complete(&b);
    ++a.buffer[0];
  }
  stop_traffic();
  tear_down();
}

// A completion covers the requests before it, and none after it.
static void unsignalled_reuse(bool buggy) {
  set_up(kCqSize);
  for (int round = 0; round < kRounds; ++round) {
    post(&a, IBV_WR_RDMA_WRITE, word(&a, 0), b.mr, 0);
    write_from(word(&a, 1));
    // finds buffer-changed
    post(&a, IBV_WR_RDMA_WRITE, word(&a, 2), b.mr, 0);
    complete(&a);
    ++a.buffer[0];
    if (buggy && round == kBadRound) ++a.buffer[2 * kWord];
    write_from(word(&a, 3));
    complete(&a);
    ++a.buffer[2 * kWord];
  }
  tear_down();
}

// The peer's message is a reply only if the peer had seen ours.
static void no_reply(bool buggy) {
  set_up(kCqSize);
  receive_into(&a, word(&a, 1));
  receive_into(&b, word(&b, 0));
  // finds buffer-changed
  post(&a, IBV_WR_SEND, word(&a, 0), NULL, 0);
  if (!buggy) complete(&b);
  send_from(&b, word(&b, 1));
  complete(&a);
  ++a.buffer[0];
  if (buggy) complete(&b);
  complete(&b);
  tear_down();
}

static void tell(int pipe, struct address own) {
  NEED(write(pipe, &own, sizeof own) == sizeof own);
}

static struct address hear(int pipe) {
  struct address other;
  NEED(read(pipe, &other, sizeof other) == sizeof other);
  return other;
}

// Connects `a` to the `b` of a child, which runs `peer` with a pipe to its parent. Gives the other
// end of that pipe.
static int start_peer(void (*peer)(int pipe, bool buggy), bool buggy) {
  int down[2], up[2];
  NEED(pipe(down) == 0 && pipe(up) == 0);
  if (fork() == 0) {
    open_side(&b, 1, kCqSize);
    connect_side(&b, hear(down[0]));
    peer(up[1], buggy);
    close_side(&b);
    exit(0);
  }
  open_side(&a, 0, kCqSize);
  tell(down[1], address_of(&a));
  connect_side(&a, hear(up[0]));
  return up[0];
}

static void stop_peer(void) {
  close_side(&a);
  int status = 0;
  NEED(wait(&status) > 0);
  if (status != 0) exit(WEXITSTATUS(status));
}

static void receive_and_say_so(int pipe, bool buggy) {
  (void)buggy;
  receive_into(&b, word(&b, 0));
  tell(pipe, address_of(&b));
  complete(&b);
  tell(pipe, address_of(&b));
}

// Another process says through a pipe that it has the message.
static void before_the_pipe(bool buggy) {
  const int pipe = start_peer(receive_and_say_so, buggy);
  // finds buffer-changed
  post(&a, IBV_WR_SEND, word(&a, 0), NULL, 0);
  if (buggy) ++a.buffer[0];
  hear(pipe);
  ++a.buffer[0];
  stop_peer();
}

static void await_flag(int pipe, bool buggy) {
  char* const data = b.mr->addr;
  memset(data, 0, kSize);
  tell(pipe, address_of(&b));
  NEED(write(pipe, b.mr, sizeof *b.mr) == sizeof *b.mr);
  uint64_t* const flag = (uint64_t*)&data[kSize - kWord];
  while (__atomic_load_n(flag, __ATOMIC_RELAXED) == 0) continue;
  if (!buggy) NEED(__atomic_load_n(flag, __ATOMIC_ACQUIRE) != 0);
  NEED(data[0] == 1);
}

// Data, and then a flag on the same QP, which must be loaded with acquire.
static void relaxed_flag(bool buggy) {
  const int pipe = start_peer(await_flag, buggy);
  struct ibv_mr target;
  NEED(read(pipe, &target, sizeof target) == sizeof target);
  memset(a.buffer, 1, kSize);
  post(&a, IBV_WR_RDMA_WRITE, (struct ibv_sge){(uintptr_t)a.buffer, kSize - kWord, a.mr->lkey},
       &target, 0);
  target.addr = (char*)target.addr + kSize - kWord;
  post(&a, IBV_WR_RDMA_WRITE, word(&a, 0), &target, IBV_SEND_SIGNALED);
  complete(&a);
  stop_peer();
}

static void receive_written(bool buggy) {
  set_up(kCqSize);
  for (int round = 0; round < kRounds; ++round) {
    ++b.buffer[0];
    // finds target-changed
    receive_into(&b, word(&b, 0));
    // finds the instruction
    if (buggy && round == kBadRound) ++*(char*)b.mr->addr;
    send_from(&a, word(&a, 0));
    complete(&a);
    complete(&b);
  }
  tear_down();
}

static void arrival_written(bool buggy) {
  set_up(kCqSize);
  // finds target-changed
  receive_into(&b, word(&b, 0));
  send_from(&a, word(&a, 0));
  complete(&a);
  if (!buggy) complete(&b);
  ++b.buffer[0];
  if (buggy) complete(&b);
  tear_down();
}

static void change_response(enum ibv_wr_opcode opcode, bool buggy) {
  set_up(kCqSize);
  post(&a, opcode, word(&a, 0), b.mr, IBV_SEND_SIGNALED);
  if (buggy) ++a.buffer[0];
  complete(&a);
  ++a.buffer[0];
  tear_down();
}

static void read_target_written(bool buggy) {
  // finds target-changed
  change_response(IBV_WR_RDMA_READ, buggy);
}

static void atomic_target_written(bool buggy) {
  // finds target-changed
  change_response(IBV_WR_ATOMIC_FETCH_AND_ADD, buggy);
}

static void two_receives(bool buggy) {
  set_up(kCqSize);
  receive_into(&b, word(&b, 0));
  // finds overlap
  receive_into(&b, word(&b, buggy ? 0 : 1));
  tear_down();
}

static void two_reads(bool buggy) {
  set_up(kCqSize);
  for (int round = 0; round < kRounds; ++round) {
    const int slot = buggy && round == kBadRound ? 0 : 1;
    post(&a, IBV_WR_RDMA_READ, word(&a, 0), b.mr, 0);
    // finds overlap
    post(&a, IBV_WR_RDMA_READ, word(&a, slot), b.mr, IBV_SEND_SIGNALED);
    complete(&a);
  }
  tear_down();
}

static void destroy_pending(bool buggy) {
  set_up(kCqSize);
  write_from(word(&a, 0));
  if (!buggy) complete(&a);
  // finds early-destroy
  NEED(ibv_destroy_qp(a.qp) == 0);
  a.qp = NULL;
  tear_down();
}

static void free_source(bool buggy) {
  set_up(kCqSize);
  char* block = calloc(1, kPage);
  struct ibv_mr* region = register_memory(&a, block + kSize, kWord);
  write_from(start_of(region));
  if (!buggy) complete(&a);
  // finds early-free
  free(block);
  if (buggy) complete(&a);
  NEED(ibv_dereg_mr(region) == 0);
  tear_down();
}

static void unmap_receive(bool buggy) {
  set_up(kCqSize);
  void* page = new_page();
  struct ibv_mr* region = register_memory(&b, page, kPage);
  receive_into(&b, start_of(region));
  if (!buggy)
    NEED(ibv_modify_qp(b.qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) == 0);
  // finds early-free
  NEED(munmap(page, kPage) == 0);
  NEED(ibv_dereg_mr(region) == 0);
  tear_down();
}

// What a cache of registrations must do when it hears that the pages have gone.
static struct ibv_mr* register_again(struct side* side, struct ibv_mr* region) {
  void* const memory = region->addr;
  const size_t size = region->length;
  NEED(ibv_dereg_mr(region) == 0);
  return register_memory(side, memory, size);
}

static void write_through(struct ibv_mr* cached, bool buggy) {
  if (!buggy) cached = register_again(&a, cached);
  write_from(start_of(cached));
  complete(&a);
  NEED(ibv_dereg_mr(cached) == 0);
  tear_down();
}

static void stale_mapping(bool buggy) {
  set_up(kCqSize);
  struct ibv_mr* region = register_memory(&a, new_page(), kPage);
  // finds stale-region
  NEED(munmap(region->addr, kPage) == 0);
  map(region->addr, kPage);
  write_through(region, buggy);
}

// A block this large has a mapping of its own, which free gives back.
static void stale_block(bool buggy) {
  enum { kLarge = 40 << 20 };
  set_up(kCqSize);
  char* block = malloc(kLarge);
  // Its neighbour below, as in new_page.
  map(NULL, kLarge);
  const uintptr_t page = (uintptr_t)block / kPage * kPage;
  struct ibv_mr* region = register_memory(&a, block, kWord);
  // finds stale-region
  free(block);
  map((void*)page, kPage);
  write_through(region, buggy);
}

static void stale_pages(bool buggy) {
  set_up(kCqSize);
  struct ibv_mr* region = register_memory(&a, new_page(), kPage);
  // finds stale-region
  NEED(madvise(region->addr, kPage, MADV_DONTNEED) == 0);
  write_through(region, buggy);
}

static void stale_for_peer(bool buggy) {
  set_up(kCqSize);
  // finds stale-region
  struct ibv_mr* region = register_memory(&b, new_page(), kPage);
  NEED(munmap(region->addr, kPage) == 0);
  map(region->addr, kPage);
  if (!buggy) region = register_again(&b, region);
  post(&a, IBV_WR_RDMA_WRITE, word(&a, 0), region, IBV_SEND_SIGNALED);
  complete(&a);
  NEED(ibv_dereg_mr(region) == 0);
  tear_down();
}

static void destroyed_twice(bool buggy) {
  set_up(kCqSize);
  NEED(ibv_dereg_mr(a.mr) == 0);
  // finds use-after-destroy
  if (buggy) (void)ibv_dereg_mr(a.mr);
  a.mr = NULL;
  tear_down();
}

// The next four crash, or worse, unless they are checked.

static void post_to_destroyed(bool buggy) {
  set_up(kCqSize);
  NEED(ibv_destroy_qp(a.qp) == 0);
  // finds use-after-destroy
  if (buggy) (void)try_to_send(&a, IBV_WR_SEND, 0);
  a.qp = NULL;
  tear_down();
}

static void poll_destroyed(bool buggy) {
  set_up(kCqSize);
  NEED(ibv_destroy_qp(a.qp) == 0 && ibv_destroy_cq(a.cq) == 0);
  struct ibv_wc completion;
  // finds use-after-destroy
  if (buggy) (void)ibv_poll_cq(a.cq, 1, &completion);
  a.qp = NULL;
  a.cq = NULL;
  tear_down();
}

static void batch_to_destroyed(bool buggy) {
  set_up(kCqSize);
  struct ibv_qp_init_attr_ex attributes = {
      .send_cq = a.cq,
      .recv_cq = a.cq,
      .cap = {kDepth, kDepth, 1, 1},
      .qp_type = IBV_QPT_RC,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
      .pd = a.pd,
      .send_ops_flags = IBV_QP_EX_WITH_SEND};
  struct ibv_qp* plain = ibv_create_qp_ex(a.context, &attributes);
  NEED(plain != NULL);
  struct ibv_qp_ex* qp = ibv_qp_to_qp_ex(plain);
  NEED(ibv_destroy_qp(plain) == 0);
  if (buggy) {
    ibv_wr_start(qp);
    ibv_wr_send(qp);
    ibv_wr_set_sge(qp, a.mr->lkey, (uintptr_t)a.buffer, kWord);
    // finds use-after-destroy
    (void)ibv_wr_complete(qp);
  }
  tear_down();
}

static void start_poll_destroyed(bool buggy) {
  set_up(kCqSize);
  struct ibv_cq_ex* cq = ibv_create_cq_ex(a.context, &(struct ibv_cq_init_attr_ex){.cqe = 1});
  NEED(cq != NULL && ibv_destroy_cq(ibv_cq_ex_to_cq(cq)) == 0);
  // finds use-after-destroy
  if (buggy) (void)ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0});
  tear_down();
}

// Each read is answered before the next is posted, as it would not be on a card.
static void too_many_reads(bool buggy) {
  b.reads_in = 1;
  if (!buggy) a.reads_out = 1;
  set_up(kCqSize);
  post(&a, IBV_WR_RDMA_READ, word(&a, 0), b.mr, 0);
  // finds read-depth
  post(&a, IBV_WR_RDMA_READ, word(&a, 1), b.mr, IBV_SEND_SIGNALED);
  complete(&a);
  tear_down();
}

static void acknowledged_early(bool buggy) {
  set_up(kCqSize);
  NEED(ibv_req_notify_cq(a.cq, 0) == 0);
  write_from(word(&a, 0));
  // finds surplus-ack
  if (buggy) ibv_ack_cq_events(a.cq, 1);
  NEED(take_event(&a));
  if (!buggy) ibv_ack_cq_events(a.cq, 1);
  complete(&a);
  tear_down();
}

static void empty_segment(bool buggy) {
  set_up(kCqSize);
  struct ibv_sge nothing = {(uintptr_t)b.buffer, 0, b.mr->lkey};
  struct ibv_recv_wr request = {.sg_list = &nothing, .num_sge = buggy ? 1 : 0}, *bad = NULL;
  // finds empty-segment
  NEED(ibv_post_recv(b.qp, &request, &bad) == 0);
  tear_down();
}

static void poll_unarmed(bool buggy) {
  set_up(kCqSize);
  if (!buggy) NEED(ibv_req_notify_cq(a.cq, 0) == 0);
  struct pollfd channel = {a.channel->fd, POLLIN};
  // finds sleep-unarmed
  NEED(poll(&channel, 1, 1) == 0);
  tear_down();
}

static void select_unarmed(bool buggy) {
  set_up(kCqSize);
  if (!buggy) NEED(ibv_req_notify_cq(a.cq, 0) == 0);
  fd_set channels;
  FD_ZERO(&channels);
  FD_SET(a.channel->fd, &channels);
  struct timeval wait = {0, 1000};
  // finds sleep-unarmed
  NEED(select(FD_SETSIZE, &channels, NULL, NULL, &wait) == 0);
  tear_down();
}

static void epoll_non_empty(bool buggy) {
  set_up(kCqSize);
  const int epoll = epoll_create1(0);
  struct epoll_event event = {EPOLLIN};
  NEED(epoll_ctl(epoll, EPOLL_CTL_ADD, b.channel->fd, &event) == 0);
  send_message(IBV_SEND_SIGNALED);
  complete(&a);
  NEED(ibv_req_notify_cq(b.cq, 0) == 0);
  if (!buggy) complete(&b);
  // finds sleep-non-empty
  NEED(epoll_wait(epoll, &event, 1, 1) == 0);
  tear_down();
}

static void destroyed_id(bool buggy) {
  struct rdma_cm_id* id = NULL;
  NEED(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) == 0);
  if (!buggy) (void)rdma_listen(id, 1);
  NEED(rdma_destroy_id(id) == 0);
  // finds use-after-destroy
  if (buggy) (void)rdma_listen(id, 1);
}

int main(int argc, char** argv) {
  static const struct mistake kMistakes[] = {
      {"source-in-traffic", source_in_traffic},
      {"unsignalled-reuse", unsignalled_reuse},
      {"no-reply", no_reply},
      {"before-the-pipe", before_the_pipe},
      {"relaxed-flag", relaxed_flag},
      {"receive-written", receive_written},
      {"arrival-written", arrival_written},
      {"read-target-written", read_target_written},
      {"atomic-target-written", atomic_target_written},
      {"two-receives", two_receives},
      {"two-reads", two_reads},
      {"destroy-pending", destroy_pending},
      {"free-source", free_source},
      {"unmap-receive", unmap_receive},
      {"stale-mapping", stale_mapping},
      {"stale-block", stale_block},
      {"stale-pages", stale_pages},
      {"stale-for-peer", stale_for_peer},
      {"destroyed-twice", destroyed_twice},
      {"post-to-destroyed", post_to_destroyed},
      {"poll-destroyed", poll_destroyed},
      {"batch-to-destroyed", batch_to_destroyed},
      {"start-poll-destroyed", start_poll_destroyed},
      {"too-many-reads", too_many_reads},
      {"acknowledged-early", acknowledged_early},
      {"empty-segment", empty_segment},
      {"poll-unarmed", poll_unarmed},
      {"select-unarmed", select_unarmed},
      {"epoll-non-empty", epoll_non_empty},
      {"destroyed-id", destroyed_id},
      {NULL},
  };
  return run_mistake(kMistakes, argc, argv);
}
