// Races between a program's own threads or processes. See mistakes.h.
//
// They fail by themselves, and seldom, unless a thread loses the CPU at the wrong moment.

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "emu/checks/mistakes/verbs_requests.h"

static bool is_buggy;

static pthread_t start_thread(void* (*body)(void*)) {
  pthread_t thread;
  NEED(pthread_create(&thread, NULL, body, NULL) == 0);
  return thread;
}

static void join(pthread_t thread) { NEED(pthread_join(thread, NULL) == 0); }

static void write_first_word(void) {
  post(&a, IBV_WR_RDMA_WRITE, word(&a, 0), b.mr, IBV_SEND_SIGNALED);
}

static atomic_bool is_pending;

static void* reap_one(void* unused) {
  complete(&a);
  NEED(is_pending);
  return unused;
}

// Another thread may take the completion before the post has returned.
static void noted_after_post(bool buggy) {
  set_up(kCqSize);
  const pthread_t reaper = start_thread(reap_one);
  if (!buggy) is_pending = true;
  write_first_word();
  is_pending = true;
  join(reaper);
  tear_down();
}

static atomic_int free_slots = 1;

static void* post_if_room(void* unused) {
  const bool has_room = is_buggy ? free_slots > 0 : atomic_fetch_sub(&free_slots, 1) > 0;
  if (has_room) write_first_word();
  if (has_room && is_buggy) --free_slots;
  return unused;
}

// Two threads see the same last slot of the send queue.
static void last_slot(bool buggy) {
  is_buggy = buggy;
  set_up(kCqSize);
  for (int slot = 1; slot < kDepth; ++slot) write_first_word();
  const pthread_t other = start_thread(post_if_room);
  post_if_room(NULL);
  join(other);
  for (int slot = 0; slot < kDepth; ++slot) complete(&a);
  tear_down();
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_completed = PTHREAD_COND_INITIALIZER;
static bool is_complete;

static void* announce_completion(void* unused) {
  complete(&a);
  pthread_mutex_lock(&mutex);
  is_complete = true;
  pthread_cond_signal(&has_completed);
  pthread_mutex_unlock(&mutex);
  return unused;
}

// The signal may come before the wait, which then never ends.
static void signal_before_wait(bool buggy) {
  set_up(kCqSize);
  const pthread_t reaper = start_thread(announce_completion);
  write_first_word();
  pthread_mutex_lock(&mutex);
  // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the mistake.
  if (buggy) pthread_cond_wait(&has_completed, &mutex);
  while (!is_complete) pthread_cond_wait(&has_completed, &mutex);
  pthread_mutex_unlock(&mutex);
  join(reaper);
  tear_down();
}

static void say(int socket) { NEED(write(socket, "x", 1) == 1); }

static void hear(int socket) { NEED(read(socket, &(char){0}, 1) == 1); }

// The target says that it is ready, and only then publishes the key that the other process needs.
static void ready_too_early(bool buggy) {
  struct {
    struct address addresses[2];
    struct ibv_mr target;
  }* board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int sockets[2];
  NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
  const pid_t child = fork();
  const int self = child == 0 ? 1 : 0;
  const int peer = sockets[self];
  close(sockets[1 - self]);
  open_side(&a, self, kCqSize);
  board->addresses[self] = address_of(&a);
  say(peer);
  hear(peer);
  connect_side(&a, board->addresses[1 - self]);
  if (child == 0) {
    if (!buggy) board->target = *a.mr;
    say(peer);
    board->target = *a.mr;
    hear(peer);
    close_side(&a);
    exit(0);
  }
  hear(peer);
  post(&a, IBV_WR_RDMA_WRITE, word(&a, 0), &board->target, IBV_SEND_SIGNALED);
  complete(&a);
  say(peer);
  close_side(&a);
  int status = 0;
  NEED(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char** argv) {
  static const struct mistake kMistakes[] = {
      {"noted-after-post", noted_after_post},
      {"last-slot", last_slot},
      {"signal-before-wait", signal_before_wait},
      {"ready-too-early", ready_too_early},
      {NULL, NULL},
  };
  return run_mistake(kMistakes, argc, argv);
}
