// Runs a command so that only one of its threads runs at a time, in virtual time. The seed then
// decides all that happens. docs/architecture.md says how. It knows nothing of RDMA.

#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"
#include "lockstep/schedule.h"

namespace fauxband::lockstep {

// What CLOCK_MONOTONIC says when a run begins. Programs take a time near 0 for none.
inline constexpr Time kStartOfRun = std::chrono::seconds(1000);

struct ThreadView {
  pid_t pid;
  pid_t tid;
  // As a Preemption has it.
  std::string name;
  std::string program;
  // Such as "waits in poll".
  std::string doing;
  // Whether it has said that it stands for hardware, and whether any thread of its process has.
  bool is_hardware;
  bool has_hardware;
};

// Told of what a thread is doing while all threads are stopped, which costs the run nothing.
struct Observer {
  enum class Trouble : uint8_t { kFinding, kCrash, kFailedExit };

  // `code` is the signal or the exit status. True ends Run.
  std::function<bool(const ThreadView& thread, Trouble trouble, int code)> on_trouble;
  std::function<void(const ThreadView& thread, const Preemption& preemption)> on_preemption;
};

// Work of the caller's that is part of the run, and so goes by virtual time.
struct NextChore {
  Time due;
  // It is also to be done then, but only if a thread has run since it last was.
  Time due_if_busy;
};

// For a process with one thread, which must have no other child and exit soon afterwards.
class Supervisor {
 public:
  struct Options {
    uint64_t seed;
    Schedule schedule;
    // A file to make, for kVirtualTimeVariable.
    std::string time_file;
    // Whether this process has come from ForkIntoNamespaces.
    bool has_namespaces;
    // The caller has blocked these and SIGCHLD. They are passed on to the command.
    sigset_t forwarded;
    // If not negative, it gets a line for each step.
    int journal = -1;
    // Whether Release may be called. The run is then slower, and otherwise the same.
    bool may_release = false;
    Observer observer;
    std::function<NextChore()> chore;
  };

  enum class Ending : uint8_t {
    kExit,
    // Nothing can ever happen again.
    kDeadlock,
    kRealTimeLimit,
    kVirtualTimeLimit,
    // By the observer.
    kHalt,
  };

  static absl::StatusOr<std::unique_ptr<Supervisor>> Create(Options options);
  // The kernel kills what is left when this process exits.
  virtual ~Supervisor() = default;

  // Forks, and calls `exec` in the child, which must not return. The first is the command.
  virtual absl::StatusOr<pid_t> Start(const std::function<void()>& exec) = 0;
  // Until the process that Start has given exits, or a clock passes its limit.
  virtual absl::StatusOr<Ending> Run(pid_t process, Time real_limit, Time virtual_limit) = 0;
  // As waitpid gives it.
  virtual std::optional<int> StatusOf(pid_t process) const = 0;
  // Gives the other processes a moment to finish, as those of a pipeline need, and kills them.
  virtual void EndAll(bool after_a_moment) = 0;

  virtual Time Now() const = 0;
  // When a thread last did more than poll.
  virtual Time LastProgress() const = 0;
  // For the chore. Each does nothing for a process that is not of the run.
  virtual void Signal(pid_t process, int signal) = 0;
  virtual std::optional<Time> BirthOf(pid_t process) const = 0;

  // All of them are stopped once this returns.
  virtual std::vector<ThreadView> Threads() = 0;
  // Leaves a process stopped, for a debugger to attach to. The run cannot go on after that.
  virtual void Release(pid_t process) = 0;

  // What may differ between two runs on this machine, whatever the command does. Known after Start.
  virtual std::vector<std::string> Uncontrolled() const = 0;
  virtual bool HasOwnNetwork() const = 0;
  // What the command has done that may keep this run from repeating.
  virtual std::vector<std::string> Chances() const = 0;
};

}  // namespace fauxband::lockstep
