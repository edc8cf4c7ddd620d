#include "bench/team.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>

namespace fauxband::bench {

void Fail(const char* what) {
  std::fprintf(stderr, "%s: %s failed (errno: %s)\n", program_invocation_short_name, what,
               std::strerror(errno));
  _exit(1);
}

double ParseNumber(const char* text, double least, double most) {
  char* end = nullptr;
  const double number = std::strtod(text, &end);
  if (end != text && *end == '\0' && number >= least && number <= most) return number;
  std::fprintf(stderr, "%s: '%s' is not a number from %g to %g\n", program_invocation_short_name,
               text, least, most);
  _exit(2);
}

double Seconds(clockid_t clock) {
  timespec now;
  Need(clock_gettime(clock, &now) == 0, "clock_gettime");
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

void PrintFigure(const char* name, double value) {
  std::printf("%s %.9g\n", name, value);
  std::fflush(stdout);
}

void TakeCore(int index) {
  cpu_set_t cores;
  Need(sched_getaffinity(0, sizeof cores, &cores) == 0, "sched_getaffinity");
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &cores) || index-- > 0) continue;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    return Need(sched_setaffinity(0, sizeof cores, &cores) == 0, "sched_setaffinity");
  }
}

void* MapShared(size_t size) {
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Need(memory != MAP_FAILED, "mmap");
  return memory;
}

Team::Team(int size)
    : size_(size), costs_(Shared<double>(size)), barrier_(Shared<pthread_barrier_t>(1).data()) {
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  Need(pthread_barrier_init(barrier_, &attributes, size) == 0, "pthread_barrier_init");
}

void Team::Run(const std::function<void(int)>& member) const {
  const pid_t leader = getpid();
  for (int rank = 0; rank < size_; ++rank) {
    const pid_t child = fork();
    Need(child >= 0, "fork");
    if (child > 0) continue;
    Need(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == leader, "following the leader");
    member(rank);
    std::exit(0);
  }
  for (int left = size_; left > 0; --left) {
    int status = 0;
    Need(wait(&status) > 0 && status == 0, "a process of the team");
  }
}

void Team::PrintCost(int rank, const char* name, int operations,
                     const std::function<void()>& work) const {
  Meet();
  costs_[rank] = CostOf(1, [&](int) {
    work();
    Meet();
  });
  Meet();
  if (rank == 0) PrintFigure(name, std::reduce(costs_.begin(), costs_.end()) / operations);
}

}  // namespace fauxband::bench
