// A mistake that only an outage shows, on the hosts of `fauxband run --hosts 3`. See mistakes.h.
//
// Each node has one vote, which goes to the first that swaps it. A node takes any failure for a
// node that it cannot reach.

#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "emu/checks/mistakes/mistakes.h"

enum { kNodes = 3, kLooks = 100, kMicrosecondsPerLook = 10000 };
enum phase { kStarted, kOpened, kConnected, kDecided };

// The test's own record, which no outage touches.
static struct node {
  _Atomic enum phase phase;
  uint16_t lid;
  uint32_t qp_numbers[kNodes];
  uint64_t vote;
  uint32_t rkey;
  bool leads;
}* nodes;

static struct ibv_context* context;
static struct ibv_pd* pd;
static struct ibv_cq* cq;
static struct ibv_mr* mr;
static struct ibv_qp* qps[kNodes];
// Its vote, and what a swap has found in another's.
static uint64_t words[2];

// It gives up on those that have died.
static void await_all(enum phase phase) {
  for (int node = 0, looks = 0; node < kNodes && looks < kLooks; ++looks) {
    while (node < kNodes && nodes[node].phase >= phase) ++node;
    if (node < kNodes) usleep(kMicrosecondsPerLook);
  }
}

static bool open_node(struct node* self) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  if (devices != NULL && devices[0] != NULL) context = ibv_open_device(devices[0]);
  if (devices != NULL) ibv_free_device_list(devices);
  struct ibv_port_attr port;
  if (context == NULL || ibv_query_port(context, 1, &port) != 0) return false;
  pd = ibv_alloc_pd(context);
  cq = ibv_create_cq(context, 2 * kNodes, NULL, NULL, 0);
  if (pd == NULL || cq == NULL) return false;
  mr = ibv_reg_mr(pd, words, sizeof words, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
  for (int node = 0; node < kNodes; ++node) {
    struct ibv_qp_init_attr attributes = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
    qps[node] = ibv_create_qp(pd, &attributes);
    if (mr == NULL || qps[node] == NULL) return false;
    self->qp_numbers[node] = qps[node]->qp_num;
  }
  self->lid = port.lid;
  self->vote = (uintptr_t)words;
  self->rkey = mr->rkey;
  return true;
}

static void close_node(void) {
  for (int node = 0; node < kNodes; ++node)
    NEED(qps[node] == NULL || ibv_destroy_qp(qps[node]) == 0);
  NEED(mr == NULL || ibv_dereg_mr(mr) == 0);
  NEED(cq == NULL || ibv_destroy_cq(cq) == 0);
  NEED(pd == NULL || ibv_dealloc_pd(pd) == 0);
  NEED(context == NULL || ibv_close_device(context) == 0);
}

// A QP that this leaves unconnected refuses the swap.
static void connect_to(int node, int self) {
  static const int kMasks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                               IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                   IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                               IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                   IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC};
  struct ibv_qp_attr attributes = {.qp_state = IBV_QPS_INIT,
                                   .qp_access_flags = IBV_ACCESS_REMOTE_ATOMIC,
                                   .path_mtu = IBV_MTU_1024,
                                   .dest_qp_num = nodes[node].qp_numbers[self],
                                   .ah_attr = {.dlid = nodes[node].lid, .port_num = 1},
                                   .max_rd_atomic = 1,
                                   .max_dest_rd_atomic = 1,
                                   .port_num = 1,
                                   .timeout = 10,
                                   .retry_cnt = 7};
  for (int step = 0; step < 3 && nodes[node].lid != 0; ++step, ++attributes.qp_state) {
    if (ibv_modify_qp(qps[node], &attributes, IBV_QP_STATE | kMasks[step]) != 0) return;
  }
}

enum answer { kGranted, kRefused, kNoAnswer };

static enum answer ask_for_vote(int node) {
  struct ibv_sge found = {(uintptr_t)&words[1], sizeof *words, mr->lkey};
  struct ibv_send_wr request = {.sg_list = &found,
                                .num_sge = 1,
                                .opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
                                .send_flags = IBV_SEND_SIGNALED,
                                .wr.atomic = {nodes[node].vote, 0, 1, nodes[node].rkey}};
  struct ibv_send_wr* bad = NULL;
  if (ibv_post_send(qps[node], &request, &bad) != 0) return kNoAnswer;
  struct ibv_wc completion;
  int count = 0;
  while (count == 0) count = ibv_poll_cq(cq, 1, &completion);
  if (count < 0 || completion.status != IBV_WC_SUCCESS) return kNoAnswer;
  return words[1] == 0 ? kGranted : kRefused;
}

static void run_node(int index, bool buggy) {
  struct node* const self = &nodes[index];
  char host[] = "host0";
  host[4] += index;
  NEED(setenv("FAUXBAND_HOST", host, 1) == 0);
  if (open_node(self)) {
    self->phase = kOpened;
    await_all(kOpened);
    for (int node = 0; node < kNodes; ++node) connect_to(node, index);
    self->phase = kConnected;
    await_all(kConnected);
    int answers[kNoAnswer + 1] = {0};
    for (int node = 0; node < kNodes && answers[kRefused] == 0; ++node)
      ++answers[ask_for_vote(node)];
    self->leads =
        buggy ? answers[kGranted] > 0 && answers[kRefused] == 0 : 2 * answers[kGranted] > kNodes;
  }
  self->phase = kDecided;
  await_all(kDecided);
  close_node();
}

// It leads with the votes of all that it can reach, where it needs those of most.
static void split_brain(bool buggy) {
  nodes =
      mmap(NULL, kNodes * sizeof *nodes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int index = 0; index < kNodes; ++index) {
    if (fork() != 0) continue;
    run_node(index, buggy);
    exit(0);
  }
  // One that a crash has killed is no failure.
  for (int status = 0; wait(&status) > 0;) NEED(!WIFEXITED(status) || status == 0);
  int leaders = 0;
  for (int index = 0; index < kNodes; ++index) leaders += nodes[index].leads;
  NEED(leaders <= 1);
}

int main(int argc, char** argv) {
  static const struct mistake kMistakes[] = {{"split-brain", split_brain}, {NULL, NULL}};
  return run_mistake(kMistakes, argc, argv);
}
