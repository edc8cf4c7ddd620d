// What the benchmark programs share: a team of processes, clocks, and the form of their output.

#pragma once

#include <pthread.h>

#include <cstddef>
#include <ctime>
#include <functional>
#include <span>

namespace fauxband::bench {

// Ends the process with status 1, naming `what` and errno.
[[noreturn]] void Fail(const char* what);

inline void Need(bool condition, const char* what) {
  if (!condition) Fail(what);
}

template <typename T>
T* Need(T* pointer, const char* what) {
  if (pointer == nullptr) Fail(what);
  return pointer;
}

// A command-line argument. Ends the process with status 2 unless it is a number within the bounds.
double ParseNumber(const char* text, double least, double most);

double Seconds(clockid_t clock = CLOCK_MONOTONIC);

// Calls `operation` with 0 to `count` - 1. Gives the CPU time of the whole process for one call, in
// microseconds.
template <typename Operation>
double CostOf(int count, Operation operation) {
  const double start = Seconds(CLOCK_PROCESS_CPUTIME_ID);
  for (int i = 0; i < count; ++i) operation(i);
  return (Seconds(CLOCK_PROCESS_CPUTIME_ID) - start) * 1e6 / count;
}

// Prints one line of a program's result, which is all that goes to its standard output.
void PrintFigure(const char* name, double value);

// Keeps the calling thread on the `index`th of the cores that it may use, if there are so many.
void TakeCore(int index);

// Zeroed memory that is shared with the processes forked later, and never freed.
void* MapShared(size_t size);

template <typename T>
std::span<T> Shared(size_t count) {
  return {static_cast<T*>(MapShared(count * sizeof(T))), count};
}

class Team {
 public:
  explicit Team(int size);

  int size() const { return size_; }

  // Runs `member(rank)` in a process for each rank. If one fails, all end, the caller too.
  void Run(const std::function<void(int)>& member) const;

  // Sleeps until every member has called it.
  void Meet() const { pthread_barrier_wait(barrier_); }

  // For every member to call. Prints the CPU time that all of them spend while they do `work`, in
  // microseconds for each of so many `operations`.
  void PrintCost(int rank, const char* name, int operations,
                 const std::function<void()>& work) const;

 private:
  int size_;
  std::span<double> costs_;
  pthread_barrier_t* barrier_;
};

}  // namespace fauxband::bench
