// What the supervisor knows of a thread and of a process.

#pragma once

#include <sched.h>
#include <sys/uio.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/split_mix.h"
#include "base/unique_fd.h"
#include "lockstep/address_space.h"
#include "lockstep/timeline.h"
#include "lockstep/tracee.h"

namespace fauxband::lockstep {

// What has come of a stretch of a thread's work.
enum class Effect : uint8_t {
  // A stop that another run of the same seed may not have.
  kUncounted,
  // Nothing that costs time or lets another thread run, such as a read of a file.
  kNone,
  // It has done, or is about to do, something that other threads can see. This is a switch point.
  kProgress,
  // It has looked for something that was not there.
  kInVain,
  // The same, but it says so itself, and so even within a library.
  kYield,
  kClockRead,
  kCycleCounterRead,
  // It has begun to wait, or has ended. Whoever returns this has set its state.
  kSuspended,
  // It was woken for nothing, and waits on.
  kStillSuspended,
};

// A timer of the program's, which may repeat.
struct IntervalTimer {
  explicit IntervalTimer(Timeline& timeline) : timer(timeline) {}

  Time due = kNever;
  Time interval = {};
  Timeline::Timer timer;
};

// One of alarm, setitimer or timer_create.
struct SignalTimer : IntervalTimer {
  using IntervalTimer::IntervalTimer;

  int clock = CLOCK_REALTIME;
  sigevent event = {.sigev_signo = SIGALRM, .sigev_notify = SIGEV_SIGNAL};
  int overruns = 0;
};

struct Thread;

struct Process {
  Process(pid_t id, Time now) : pid(id), memory(id), birth(now) {}

  // A descriptor of our own for the same open file. Not valid where pidfd_getfd is forbidden.
  UniqueFd Borrow(int fd);
  std::string ProgramName() const;

  const pid_t pid;
  AddressSpace memory;
  const Time birth;
  Time cpu_time = {};
  // By their serial numbers.
  std::map<uint64_t, Thread*> threads;
  // A leader that has exited before its other threads.
  std::optional<Tracee> zombie_leader;
  // The thread that waits in vfork until this one calls exec or exits.
  pid_t vfork_parent = 0;
  // PR_SET_PDEATHSIG, and the thread whose end sends it.
  int parent_death_signal = 0;
  pid_t parent_thread = 0;
  bool is_stopped = false;
  bool has_hardware = false;
  // Whether it has added to an epoll instance a descriptor that leads outside the run.
  bool listens_outside = false;
  // By their ids. That of alarm is -1.
  std::map<int, SignalTimer> timers;
  int next_timer_id = 0;
  UniqueFd pidfd;
};

// A call that would have waited in the kernel. Its thread stays stopped at the call's exit, with a
// result that has the kernel make the call again.
struct Wait {
  Call call;
  // These tell the restarted call from a new one.
  uint64_t return_address;
  uint64_t stack_pointer;
  Time deadline = kNever;
  int64_t result_at_deadline = 0;
  // If set, the call is not made again.
  std::optional<int64_t> result;
  // Of a transfer that is partly done: how much is, and the pieces that are not.
  int64_t transferred = 0;
  std::deque<iovec> rest;
};

// A run of polls that have found nothing.
struct Polling {
  Time since = {};
  uint64_t rounds = 0;
  // Since the last round: of the clock, and of the cycle counter.
  std::array<int, 2> reads_in_a_row = {};
  int reads = 0;
  // Whether it does more than ask the time.
  bool looks_for_something = false;
  // How many polls it may make between two hints.
  int64_t batch = 0;
  // Digests of its registers and stack at each round, and how many rounds have brought no new one.
  std::set<uint64_t> states;
  uint64_t rounds_unchanged = 0;
};

// A loop with no system call, that a thread is parked in.
struct Spin {
  // Its registers before each instruction of one turn.
  std::vector<Registers> turn;
  // If so, the registers are not the same each time round.
  bool counts;
};

struct Thread {
  enum class State : uint8_t {
    kRunning,
    kReady,
    // By the schedule, until its timer.
    kStalled,
    // Until its timer, or until another thread makes progress.
    kPolling,
    // It polls or spins in a loop that only another thread can end.
    kDormant,
    // See Wait.
    kWaiting,
    // It really sleeps, in a call that cannot be tried without waiting.
    kInKernel,
    kInVfork,
    kStopped,
    kGone,
  };

  // `lineage` is a digest of `thread_name`.
  Thread(const Tracee& traced, std::shared_ptr<Process> owner, std::string thread_name,
         uint64_t seed, uint64_t lineage, Timeline& timeline)
      : tracee(traced),
        process(std::move(owner)),
        name(std::move(thread_name)),
        series(lineage),
        entropy(seed, lineage),
        timing(seed, lineage + 1),
        preemptions(seed, lineage + 2),
        timer(timeline) {}

  const AddressSpace& memory() const { return process->memory; }
  int64_t Inject(const Call& call) { return tracee.Inject(memory(), call); }
  // Its pipe or file, opened anew and not to block. That needs no pidfd_getfd.
  UniqueFd Reopen(int fd, int mode) const;
  bool has_switch_points() const { return !is_in_library && !is_hardware; }

  Tracee tracee;
  const std::shared_ptr<Process> process;
  // As a Preemption has it. Unlike a tid, it does not depend on the schedule.
  const std::string name;
  const uint64_t series;
  // It grows with each thread that starts.
  uint64_t serial = 0;
  uint64_t children = 0;

  // Each thread has random numbers of its own, so that a change elsewhere leaves them alone.
  SplitMix entropy;
  SplitMix timing;
  SplitMix preemptions;
  // The cores that it believes it may use.
  cpu_set_t affinity = {};

  State state = State::kReady;
  Timeline::Timer timer;
  std::optional<Wait> wait;
  std::optional<Spin> spin;
  size_t steps_of_last_spin = 0;
  Polling polling;
  bool has_started = false;
  bool is_hardware = false;
  bool is_in_library = false;
  // Whether a signal may be pending for it.
  bool was_signalled = false;

  uint64_t switch_points = 0;
  // Whether it has had the one before the call that it is entering.
  bool has_point_before_call = false;
  uint64_t points_in_turn = 0;
  uint64_t calls_without_effect = 0;
  // How often it has been at each place in its code, and how long it has stalled in all.
  std::map<std::pair<int64_t, uint64_t>, uint64_t> visits;
  Time stalled = {};
};

}  // namespace fauxband::lockstep
