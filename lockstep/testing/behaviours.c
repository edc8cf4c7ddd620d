// What programs ask of Linux, for the tests of deterministic runs: behaviours CASE
//
// Each case exits with 1 if it does not get what Linux would give. What it prints depends on
// chance.

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NEED(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
#define NEED_TO_TAKE(seconds, condition)           \
  do {                                             \
    const double start = now();                    \
    NEED(condition);                               \
    const double late = now() - start - (seconds); \
    NEED(late > -0.01 && late < 0.01);             \
  } while (false)

enum { kHour = 3600, kLarge = 8 << 20 };

_Noreturn static void give_up(const char* condition, int line) {
  (void)fprintf(stderr, "line %d: failed: %s (%s)\n", line, condition, strerror(errno));
  exit(1);
}

static double read_clock(clockid_t clock) {
  struct timespec time;
  NEED(clock_gettime(clock, &time) == 0);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double now(void) { return read_clock(CLOCK_MONOTONIC); }

static struct timespec in_an_hour(clockid_t clock) {
  struct timespec time;
  NEED(clock_gettime(clock, &time) == 0);
  time.tv_sec += kHour;
  return time;
}

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  NEED(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static int status_of(pid_t child, int options) {
  int status = 0;
  NEED(waitpid(child, &status, options) == child);
  return status;
}

static void* shared(size_t size) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static volatile sig_atomic_t handled;
static volatile sig_atomic_t value_of_signal;

static void count_signal(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)context;
  ++handled;
  value_of_signal = info->si_value.sival_int;
}

static void handle(int signal, int flags) {
  const struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO | flags};
  NEED(sigaction(signal, &action, NULL) == 0);
}

static void block(sigset_t* set, int signal) {
  sigemptyset(set);
  sigaddset(set, signal);
  NEED(sigprocmask(SIG_BLOCK, set, NULL) == 0);
}

static void connect_by_tcp(int ends[2]) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  NEED(bind(listener, (struct sockaddr*)&address, size) == 0 && listen(listener, 1) == 0);
  NEED(getsockname(listener, (struct sockaddr*)&address, &size) == 0);
  ends[1] = socket(AF_INET, SOCK_STREAM, 0);
  NEED(connect(ends[1], (struct sockaddr*)&address, size) == 0);
  NEED((ends[0] = accept(listener, NULL, NULL)) >= 0);
}

// Time

static void clocks(void) {
  const double date = read_clock(CLOCK_REALTIME);
  const clock_t cpu = clock();
  NEED_TO_TAKE(kHour, sleep(kHour) == 0);
  NEED(read_clock(CLOCK_REALTIME) - date >= kHour && time(NULL) >= (time_t)date + kHour);
  NEED(clock() - cpu < CLOCKS_PER_SEC);
  for (const double end = now() + 0.05; now() < end;) continue;
  const struct timespec deadline = in_an_hour(CLOCK_REALTIME);
  NEED_TO_TAKE(kHour, clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL) == 0);
  NEED(nanosleep(&(struct timespec){0, -1}, NULL) == -1 && errno == EINVAL);
  printf("%.9f %.9f\n", date, now());
}

static void timeouts(void) {
  int ends[2];
  NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  struct pollfd input = {ends[0], POLLIN};
  NEED_TO_TAKE(kHour, poll(&input, 1, kHour * 1000) == 0);
  NEED_TO_TAKE(kHour, ppoll(&input, 1, &(struct timespec){kHour}, NULL) == 0);
  fd_set set = {0};
  FD_SET(ends[0], &set);
  struct timeval left = {kHour};
  NEED_TO_TAKE(kHour, select(ends[0] + 1, &set, NULL, NULL, &left) == 0);
  NEED(!FD_ISSET(ends[0], &set) && left.tv_sec == 0);
  struct epoll_event event;
  NEED_TO_TAKE(kHour, epoll_wait(epoll_create1(0), &event, 1, kHour * 1000) == 0);

  NEED(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){kHour}, sizeof left) == 0);
  NEED_TO_TAKE(kHour, read(ends[0], &event, 1) == -1 && errno == EAGAIN);
  sem_t semaphore;
  sem_init(&semaphore, 0, 0);
  const struct timespec deadline = in_an_hour(CLOCK_REALTIME);
  NEED_TO_TAKE(kHour, sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT);
  sigset_t signals;
  block(&signals, SIGUSR1);
  NEED_TO_TAKE(kHour,
               sigtimedwait(&signals, NULL, &(struct timespec){kHour}) == -1 && errno == EAGAIN);
}

// A child's end is ignored, but wakes a traced thread all the same.
static void ignored_signal(void) {
  if (fork() == 0) _exit((int)sleep(10));
  NEED_TO_TAKE(20, poll(NULL, 0, 20000) == 0);
}

static void alarms(void) {
  int ends[2];
  NEED(pipe(ends) == 0);
  handle(SIGALRM, 0);
  alarm(60);
  NEED(alarm(30) == 60);
  NEED_TO_TAKE(30, read(ends[0], ends, 1) == -1 && errno == EINTR);
  alarm(10);
  NEED_TO_TAKE(10, sleep(100) >= 89);

  handle(SIGALRM, SA_RESTART);
  if (fork() == 0) _exit(usleep(10500000) == 0 && write(ends[1], "x", 1) == 1);
  handled = 0;
  NEED(setitimer(ITIMER_REAL, &(struct itimerval){{1}, {1}}, NULL) == 0);
  char byte = 0;
  NEED(read(ends[0], &byte, 1) == 1 && handled == 10);
}

static void post(union sigval semaphore) { sem_post(semaphore.sival_ptr); }

static void signal_timers(void) {
  handle(SIGRTMIN, 0);
  timer_t timer;
  struct sigevent event = {.sigev_value = {42}, .sigev_signo = SIGRTMIN};
  NEED(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  NEED(timer_settime(timer, 0, &(struct itimerspec){{60}, {kHour}}, NULL) == 0);
  NEED_TO_TAKE(kHour, pause() == -1 && value_of_signal == 42);
  sigset_t signals;
  block(&signals, SIGRTMIN);
  sleep(190);
  NEED(sigprocmask(SIG_UNBLOCK, &signals, NULL) == 0);
  NEED(handled == 2 && timer_getoverrun(timer) == 2 && timer_delete(timer) == 0);

  sem_t expired;
  sem_init(&expired, 0, 0);
  event = (struct sigevent){.sigev_value = {.sival_ptr = &expired}, .sigev_notify = SIGEV_THREAD};
  event.sigev_notify_function = post;
  NEED(timer_create(CLOCK_REALTIME, &event, &timer) == 0);
  const struct itimerspec once = {.it_value = in_an_hour(CLOCK_REALTIME)};
  NEED(timer_settime(timer, TIMER_ABSTIME, &once, NULL) == 0);
  NEED_TO_TAKE(kHour, sem_wait(&expired) == 0);
}

static void timer_descriptors(void) {
  const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
  const int epoll = epoll_create1(0);
  struct epoll_event event = {EPOLLIN};
  NEED(epoll_ctl(epoll, EPOLL_CTL_ADD, timer, &event) == 0);
  NEED(timerfd_settime(timer, 0, &(struct itimerspec){{10}, {kHour}}, NULL) == 0);
  uint64_t count = 0;
  NEED(read(timer, &count, sizeof count) == -1 && errno == EAGAIN);
  NEED_TO_TAKE(kHour, epoll_wait(epoll, &event, 1, -1) == 1);
  sleep(35);
  struct itimerspec setting;
  NEED(timerfd_gettime(timer, &setting) == 0 && setting.it_value.tv_sec == 4);
  NEED(read(timer, &count, sizeof count) == sizeof count && count == 4);
  sleep(20);
  NEED(timerfd_settime(timer, 0, &(struct itimerspec){0}, NULL) == 0);
  NEED(epoll_wait(epoll, &event, 1, 60000) == 0);
  NEED(timerfd_create(-1, 0) == -1 && timerfd_gettime(epoll, &setting) == -1);
}

// Chance

static void randomness(void) {
  uint64_t numbers[2];
  NEED(getrandom(numbers, sizeof *numbers, 0) == sizeof *numbers);
  NEED(read(open("/dev/urandom", O_RDONLY), numbers + 1, sizeof *numbers) == sizeof *numbers);
  NEED(numbers[0] != numbers[1]);
  char uuid[40] = "";
  NEED(read(open("/proc/sys/kernel/random/uuid", O_RDONLY), uuid, 39) == 37);
  printf("%lx %lx %lx %llx %d %s", numbers[0], numbers[1], *(uint64_t*)getauxval(AT_RANDOM),
         __builtin_ia32_rdtsc(), sched_getcpu(), uuid);
}

static void identities(void) {
  int ends[2];
  connect_by_tcp(ends);
  for (int end = 0; end < 2; ++end) {
    struct sockaddr_in address = {0};
    NEED(getsockname(ends[end], (struct sockaddr*)&address, &(socklen_t){sizeof address}) == 0);
    printf("%d ", ntohs(address.sin_port));
  }
  printf("%d %p %p %s\n", getpid(), (void*)ends, (void*)stdout, getenv("PATH"));
}

// Threads

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int arrived;

static void* take_turns(void* name) {
  for (int round = 1; round <= 10; ++round) {
    pthread_mutex_lock(&mutex);
    (void)fputs(name, stdout);
    ++arrived;
    pthread_cond_broadcast(&changed);
    while (arrived < 3 * round) pthread_cond_wait(&changed, &mutex);
    pthread_mutex_unlock(&mutex);
  }
  return NULL;
}

static void threads(void) {
  const pthread_t others[] = {start(take_turns, "a"), start(take_turns, "b")};
  take_turns("c");
  NEED(pthread_join(others[0], NULL) == 0 && pthread_join(others[1], NULL) == 0 && arrived == 30);
}

static void* outlive(void* first) {
  NEED(pthread_join(*(pthread_t*)first, NULL) == 0);
  int ends[2];
  NEED(pipe(ends) == 0);
  if (fork() == 0) _exit(sleep(1) == 0 && write(ends[1], "x", 1) == 1);
  NEED(read(ends[0], ends, 1) == 1);
  return NULL;
}

static void main_thread_exits(void) {
  static pthread_t first;
  first = pthread_self();
  start(outlive, &first);
  pthread_exit(NULL);
}

static void* become_echo(void* unused) {
  execlp("echo", "echo", "replaced", NULL);
  return unused;
}

static void exec_in_thread(void) {
  start(become_echo, NULL);
  pause();
  exit(1);
}

static _Atomic int turn;

static void* answer_by_memory(void* unused) {
  for (int round = 0; round < 20; ++round) {
    while (turn != 2 * round + 1) continue;
    ++turn;
  }
  return unused;
}

static void spins(void) {
  const pthread_t other = start(answer_by_memory, NULL);
  for (int round = 0; round < 20; ++round) {
    while (turn != 2 * round) __builtin_ia32_pause();
    printf("%.9f\n", now());
    ++turn;
  }
  NEED(pthread_join(other, NULL) == 0);
}

// It makes no system call for long, but ends by itself.
static void computes(void) {
  const pthread_t other = start(answer_by_memory, NULL);
  static volatile uint64_t sum;
  for (volatile int step = 0; step < 100000000; ++step) sum += step;
  (void)sum;
  for (int round = 0; round < 20; ++round) {
    while (turn != 2 * round) sched_yield();
    ++turn;
  }
  NEED(pthread_join(other, NULL) == 0);
  printf("%.9f\n", now());
}

// Processes

static void children(void) {
  pid_t child = 0;
  char* arguments[] = {"sh", "-c", "exit 3", NULL};
  NEED(posix_spawnp(&child, "sh", NULL, NULL, arguments, environ) == 0);
  NEED(WEXITSTATUS(status_of(child, 0)) == 3);
  NEED(posix_spawnp(&child, "/nonesuch", NULL, NULL, arguments, environ) == ENOENT);

  _Atomic int* beats = shared(sizeof *beats);
  child = fork();
  if (child == 0) {
    start(answer_by_memory, NULL);
    for (;; sleep(1)) ++*beats;
  }
  sleep(3);
  NEED(kill(child, SIGSTOP) == 0 && WIFSTOPPED(status_of(child, WUNTRACED)));
  const int before = *beats;
  sleep(10);
  NEED(*beats == before);
  NEED(kill(child, SIGCONT) == 0 && WIFCONTINUED(status_of(child, WCONTINUED)));
  sleep(10);
  NEED(*beats >= before + 9);
  NEED(kill(child, SIGTERM) == 0 && WTERMSIG(status_of(child, 0)) == SIGTERM);
}

static void orphans(void) {
  int ends[2];
  NEED(pipe(ends) == 0);
  if (fork() == 0) {
    if (fork() != 0) _exit((int)sleep(5));
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pause();
  }
  close(ends[1]);
  NEED_TO_TAKE(5, read(ends[0], ends, 1) == 0);
}

static void signal_descriptors(void) {
  sigset_t signals;
  block(&signals, SIGCHLD);
  const int epoll = epoll_create1(0);
  struct epoll_event event = {EPOLLIN};
  NEED(epoll_ctl(epoll, EPOLL_CTL_ADD, signalfd(-1, &signals, 0), &event) == 0);
  if (fork() == 0) _exit((int)sleep(5));
  NEED_TO_TAKE(5, epoll_wait(epoll, &event, 1, -1) == 1);

  handle(SIGCHLD, 0);
  sigemptyset(&signals);
  NEED_TO_TAKE(0, ppoll(NULL, 0, NULL, &signals) == -1 && handled == 1);
}

static void locks(void) {
  struct Shared {
    sem_t is_held;
    pthread_mutex_t robust;
  }* both = shared(sizeof *both);
  sem_init(&both->is_held, 1, 0);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&both->robust, &attributes);
  const int file = memfd_create("lock", 0);
  if (fork() == 0) {
    NEED(lockf(file, F_LOCK, 1) == 0 && pthread_mutex_lock(&both->robust) == 0);
    sem_post(&both->is_held);
    NEED(sleep(5) == 0 && lockf(file, F_ULOCK, 1) == 0);
    _exit((int)sleep(7));
  }
  NEED(sem_wait(&both->is_held) == 0);
  NEED_TO_TAKE(5, lockf(file, F_LOCK, 1) == 0);
  NEED_TO_TAKE(7, pthread_mutex_lock(&both->robust) == EOWNERDEAD);
}

// Streams

static void transfer(const int ends[2], bool is_socket) {
  static uint32_t words[kLarge / sizeof(uint32_t)];
  const pid_t writer = fork();
  if (writer == 0) {
    for (size_t index = 0; index < kLarge / sizeof *words; ++index) words[index] = index;
    const struct iovec halves[] = {{words, 12345}, {(char*)words + 12345, kLarge - 12345}};
    _exit(writev(ends[1], halves, 2) != kLarge || write(ends[1], words, kLarge) != kLarge);
  }
  for (int copy = 0; copy < 2; ++copy) {
    memset(words, 0, kLarge);
    int reads = 0;
    for (ssize_t done = 0, size = 0; done < kLarge; done += size, ++reads) {
      size = is_socket && copy == 0 ? recv(ends[0], words, kLarge, MSG_WAITALL)
                                    : read(ends[0], (char*)words + done, kLarge - done);
      NEED(is_socket && copy == 0 ? size == kLarge : size > 0);
    }
    for (size_t index = 0; index < kLarge / sizeof *words; ++index) NEED(words[index] == index);
    printf("%d ", reads);
  }
  NEED(status_of(writer, 0) == 0);
}

static void large_transfers(void) {
  int ends[2];
  NEED(pipe(ends) == 0);
  transfer(ends, false);
  NEED(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  transfer(ends, true);
  connect_by_tcp(ends);
  transfer(ends, true);
}

// Real TCP would hold some of these back for an ACK that it delays.
static void small_segments(void) {
  int ends[2];
  connect_by_tcp(ends);
  char bytes[8];
  for (int round = 0; round < 100; ++round) {
    for (size_t count = 0; count < sizeof bytes; ++count) NEED(write(ends[round % 2], "x", 1) == 1);
    NEED(recv(ends[1 - round % 2], bytes, sizeof bytes, MSG_DONTWAIT) == sizeof bytes);
  }
}

static void terminals(void) {
  int master = 0;
  int slave = 0;
  NEED(openpty(&master, &slave, NULL, NULL, NULL) == 0);
  if (fork() == 0) {
    for (int line = 0; line < 50; ++line) NEED(write(slave, "line\n", 5) == 5);
    _exit(0);
  }
  close(slave);
  char text[4096];
  ssize_t total = 0;
  for (ssize_t size = 0; (size = read(master, text, sizeof text)) > 0; total += size)
    printf("%zd ", size);
  NEED(total == 50 * sizeof "line\r");
}

// These two do not end well.

static void* count_while_waiting(void* count) {
  while (turn == 0) ++*(volatile uint64_t*)count;
  return NULL;
}

static void counting_loop(void) {
  uint64_t count = 0;
  const pthread_t other = start(count_while_waiting, &count);
  sleep(1);
  turn = 1;
  NEED(pthread_join(other, NULL) == 0);
  printf("%lu\n", count);
}

static void* yield_for_ever(void* unused) {
  while (turn == 0) sched_yield();
  return unused;
}

static void deadlock(void) {
  start(answer_by_memory, NULL);
  NEED(pthread_join(start(yield_for_ever, NULL), NULL) == 0);
}

// Runs a command that gets EPERM from these calls.
static int exec_without(const int* calls, int count, char** command) {
  struct sock_filter program[16] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  for (int index = 0; index < count; ++index)
    program[1 + index] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[index], count - index, 0);
  program[count + 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  program[count + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM);
  NEED(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  NEED(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count + 3, program}) == 0);
  return execvp(command[0], command);
}

int main(int argc, char** argv) {
  // What Docker's default profile forbids of what a deterministic run asks for.
  if (argc > 2 && strcmp(argv[1], "confine") == 0)
    return exec_without((int[]){SYS_unshare, SYS_pidfd_getfd, SYS_personality}, 3, argv + 2);
  if (argc > 2 && strcmp(argv[1], "forbid_ptrace") == 0)
    return exec_without((int[]){SYS_ptrace}, 1, argv + 2);
#define CASE(name) \
  { #name, name }
  static const struct {
    const char* name;
    void (*run)(void);
  } kCases[] = {
      CASE(clocks),        CASE(timeouts),          CASE(ignored_signal), CASE(alarms),
      CASE(signal_timers), CASE(timer_descriptors), CASE(randomness),     CASE(identities),
      CASE(threads),       CASE(main_thread_exits), CASE(exec_in_thread), CASE(spins),
      CASE(computes),      CASE(children),          CASE(orphans),        CASE(signal_descriptors),
      CASE(locks),         CASE(large_transfers),   CASE(small_segments), CASE(terminals),
      CASE(counting_loop), CASE(deadlock)};
  (void)setvbuf(stdout, NULL, _IONBF, 0);
  for (size_t index = 0; argc == 2 && index < sizeof kCases / sizeof *kCases; ++index) {
    if (strcmp(kCases[index].name, argv[1]) != 0) continue;
    kCases[index].run();
    return 0;
  }
  return 2;
}
