// Programs that count on an order which no rule gives them. See mistakes.h.
//
// They fail by themselves, with wrong data, under `jitter` or for last-byte under `scramble`.

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "emu/checks/mistakes/verbs_requests.h"

enum { kRounds = 100, kLastWord = kSize / kWord - 1 };

static uint64_t* word_in(struct side* side, int index) {
  return (uint64_t*)&side->buffer[index * kWord];
}

static void await_word(const uint64_t* place, uint64_t value) {
  while (__atomic_load_n(place, __ATOMIC_ACQUIRE) != value) sched_yield();
}

static void write_word(struct side* side, const struct ibv_mr* target, int index, uint64_t value,
                       unsigned flags) {
  struct ibv_mr place = *target;
  place.addr = (uint64_t*)target->addr + index;
  *word_in(side, index) = value;
  post(side, IBV_WR_RDMA_WRITE, word(side, index), &place, IBV_SEND_SIGNALED | flags);
}

// ORD-1: the sender's completion says nothing about the receiver's memory.
static void receive_used_early(bool buggy) {
  set_up(kCqSize);
  *word_in(&a, 0) = 1;
  receive_into(&b, word(&b, 0));
  send_from(&a, word(&a, 0));
  complete(&a);
  if (!buggy) complete(&b);
  NEED(*word_in(&b, 0) == 1);
  if (buggy) complete(&b);
  tear_down();
}

// ORD-2: the data goes on one QP, and the flag on another.
static void flag_on_another_qp(bool buggy) {
  set_up(kCqSize);
  start_traffic();
  struct ibv_mr* second_key =
      ibv_reg_mr(d.pd, b.buffer, kSize, IBV_ACCESS_LOCAL_WRITE | kRemoteRights);
  NEED(second_key != NULL);
  struct side* const flagger = buggy ? &c : &a;
  for (uint64_t round = 1; round <= kRounds; ++round) {
    write_word(&a, b.mr, 0, round, 0);
    write_word(flagger, buggy ? second_key : b.mr, 1, round, 0);
    await_word(word_in(&b, 1), round);
    NEED(*word_in(&b, 0) == round);
    complete(&a);
    complete(flagger);
  }
  NEED(ibv_dereg_mr(second_key) == 0);
  close_side(&c);
  close_side(&d);
  tear_down();
}

// ORD-3
static void missing_fence(bool buggy) {
  set_up(kCqSize);
  for (uint64_t round = 1; round <= kRounds; ++round) {
    post(&a, IBV_WR_RDMA_READ, word(&a, 1), b.mr, 0);
    write_word(&a, b.mr, 0, round, buggy ? 0 : IBV_SEND_FENCE);
    complete(&a);
    NEED(*word_in(&a, 1) == round - 1);
  }
  tear_down();
}

// ORD-4
static void flag_in_relaxed_region(bool buggy) {
  set_up(kCqSize);
  const int rights = IBV_ACCESS_LOCAL_WRITE | kRemoteRights;
  struct ibv_mr* target =
      ibv_reg_mr(b.pd, b.buffer, kSize, rights | (buggy ? IBV_ACCESS_RELAXED_ORDERING : 0));
  NEED(target != NULL);
  for (uint64_t round = 1; round <= kRounds; ++round) {
    write_word(&a, target, 0, round, 0);
    write_word(&a, target, 1, round, 0);
    await_word(word_in(&b, 1), round);
    NEED(*word_in(&b, 0) == round);
    complete(&a);
    complete(&a);
  }
  NEED(ibv_dereg_mr(target) == 0);
  tear_down();
}

// ORD-5: the twin asks first.
static void last_byte(bool buggy) {
  set_up(kCqSize);
  const bool is_one_message = buggy || ibv_query_qp_data_in_order(b.qp, IBV_WR_RDMA_WRITE, 0) == 1;
  for (uint64_t round = 1; round <= kRounds; ++round) {
    *word_in(&a, 0) = *word_in(&a, kLastWord) = round;
    const uint32_t size = is_one_message ? kSize : kSize - kWord;
    post(&a, IBV_WR_RDMA_WRITE, (struct ibv_sge){(uintptr_t)a.buffer, size, a.mr->lkey}, b.mr,
         is_one_message ? IBV_SEND_SIGNALED : 0);
    if (!is_one_message) write_word(&a, b.mr, kLastWord, round, 0);
    await_word(word_in(&b, kLastWord), round);
    NEED(*word_in(&b, 0) == round);
    complete(&a);
  }
  tear_down();
}

static atomic_bool is_over;
static uint64_t added_by_cpu;

static void* count_on_cpu(void* counter) {
  for (; !is_over; ++added_by_cpu) __atomic_fetch_add((uint64_t*)counter, 1, __ATOMIC_RELAXED);
  return NULL;
}

// ORD-6: the twin gives the CPU a counter of its own.
static void shared_counter(bool buggy) {
  enum { kAtomics = 3 * kRounds };
  set_up(kCqSize);
  pthread_t cpu;
  NEED(pthread_create(&cpu, NULL, count_on_cpu, word_in(&b, buggy ? 0 : 1)) == 0);
  while (__atomic_load_n(word_in(&b, buggy ? 0 : 1), __ATOMIC_RELAXED) == 0) sched_yield();
  for (int round = 0; round < kAtomics; ++round) {
    post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD, word(&a, 0), b.mr, IBV_SEND_SIGNALED);
    complete(&a);
  }
  is_over = true;
  NEED(pthread_join(cpu, NULL) == 0);
  NEED(*word_in(&b, 0) + *word_in(&b, 1) == kAtomics + added_by_cpu);
  tear_down();
}

int main(int argc, char** argv) {
  static const struct mistake kMistakes[] = {
      {"receive-used-early", receive_used_early},
      {"flag-on-another-qp", flag_on_another_qp},
      {"missing-fence", missing_fence},
      {"flag-in-relaxed-region", flag_in_relaxed_region},
      {"last-byte", last_byte},
      {"shared-counter", shared_counter},
      {NULL, NULL},
  };
  return run_mistake(kMistakes, argc, argv);
}
