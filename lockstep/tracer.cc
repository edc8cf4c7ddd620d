// The Supervisor of an x86-64 machine.

#include <poll.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "base/mapped_file.h"
#include "base/os.h"
#include "lockstep/filter.h"
#include "lockstep/isolation.h"
#include "lockstep/matched_traps.h"
#include "lockstep/stepper.h"
#include "lockstep/supervisor.h"
#include "lockstep/ticker.h"

namespace fauxband::lockstep {
namespace {

using std::chrono::milliseconds;

constexpr uint64_t kTicksPerLookOutside = 32;
constexpr uint64_t kStepsPerRetryOfUnwatched = 64;
constexpr size_t kJournalBuffer = 64 << 10;
// For the processes that outlive the command: in virtual time, and in real time.
constexpr Time kLastMoment = milliseconds(100);
constexpr Time kLastRealMoment = milliseconds(5000);
constexpr uint64_t kLastSteps = 10'000;
constexpr Time kLookInterval = milliseconds(10);
// Longer than TCP delays an ACK.
constexpr Time kPatienceWithTcp = milliseconds(250);

// What a child has been able to arrange for itself.
struct Arrangements {
  bool has_own_network;
  bool has_fixed_addresses;
};

const char* NameOf(Effect effect) {
  switch (effect) {
    case Effect::kProgress:
      return "switch point";
    case Effect::kSuspended:
      return "waits or ends";
    case Effect::kStillSuspended:
      return "waits on";
    default:
      return "polls";
  }
}

class Tracer final : public Supervisor {
 public:
  Tracer(Options options, std::shared_ptr<VirtualTime> time)
      : options_(std::move(options)),
        world_(std::move(time), options_.seed, options_.schedule),
        stepper_(world_, options_.observer, [this] { return MustPause(); }) {
    sigaddset(&options_.forwarded, SIGCHLD);
    signals_ = UniqueFd(signalfd(-1, &options_.forwarded, SFD_CLOEXEC | SFD_NONBLOCK));
  }

  absl::StatusOr<pid_t> Start(const std::function<void()>& exec) override;
  absl::StatusOr<Ending> Run(pid_t process, Time real_limit, Time virtual_limit) override;
  std::optional<int> StatusOf(pid_t process) const override {
    return world_.family.StatusOf(process);
  }
  void EndAll(bool after_a_moment) override;

  Time Now() const override { return world_.timeline.now(); }
  Time LastProgress() const override { return world_.scheduler.last_progress(); }
  void Signal(pid_t process, int signal) override { world_.family.Signal(process, signal); }
  std::optional<Time> BirthOf(pid_t process) const override {
    return world_.family.BirthOf(process);
  }

  std::vector<ThreadView> Threads() override;
  void Release(pid_t process) override;
  std::vector<std::string> Uncontrolled() const override;
  bool HasOwnNetwork() const override { return arrangements_.has_own_network; }
  std::vector<std::string> Chances() const override { return world_.outside.chances(); }

 private:
  absl::StatusOr<Ending> RunUntil(const std::function<bool()>& is_over, Time virtual_limit);
  void Step(Thread& thread);
  void DoWhatIsDue();
  // False if nothing can ever happen again.
  bool PassTime(Time virtual_limit);
  // Until something happens, or for `span` of real time. Returns how long that was.
  Time AwaitOutside(Time span);
  void TakeSignals();
  bool MustPause() const;
  void WriteJournal(Thread& thread, Effect effect);

  Options options_;
  World world_;
  Stepper stepper_;
  Ticker ticker_;
  UniqueFd signals_;
  pid_t command_ = 0;
  Arrangements arrangements_ = {};

  Time real_limit_ = kNever;
  uint64_t ticks_at_last_look_ = 0;
  uint64_t steps_ = 0;
  NextChore chore_ = {};
  // The scheduler's count of progress when each of these was last done.
  uint64_t progress_at_chore_ = 0;
  uint64_t progress_at_retry_ = 0;
  std::optional<uint64_t> progress_at_last_round_;
  std::optional<uint64_t> progress_at_tcp_;
  std::string journal_;
};

absl::StatusOr<pid_t> Tracer::Start(const std::function<void()>& exec) {
  FAUX_ASSIGN_OR_RETURN(const UniqueFd reply, MemoryFile());
  const bool is_command = command_ == 0;
  const bool is_filtered = !options_.may_release && CanFilter();
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) {
    const Arrangements arrangements = {is_command && options_.has_namespaces && EnterOwnNetwork(),
                                       personality(personality(~0U) | ADDR_NO_RANDOMIZE) >= 0};
    WriteAll(reply.get(), {reinterpret_cast<const char*>(&arrangements), sizeof arrangements});
    kill(getpid(), SIGSTOP);
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    if (!is_filtered || InstallFilter()) exec();
    Report(LastSystemError("cannot install a seccomp filter").message());
    _exit(EXIT_FAILURE);
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, WUNTRACED));
  Thread* const thread = world_.family.Adopt(child, is_filtered);
  if (thread == nullptr) {
    absl::Status error = LastSystemError(
        "it needs ptrace, which a sandbox or kernel.yama.ptrace_scope may forbid, and which cannot "
        "be nested in strace -f or in another deterministic run");
    kill(child, SIGKILL);
    waitpid(child, nullptr, __WALL);
    return error;
  }
  thread->affinity = world_.machine.cores();
  if (!is_command) return child;

  command_ = child;
  (void)!pread(reply.get(), &arrangements_, sizeof arrangements_, 0);
  world_.sockets.set_has_own_network(arrangements_.has_own_network);
  // We borrow each descriptor that a thread waits for. The command keeps its own limit.
  rlimit descriptors = {};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  return child;
}

std::vector<std::string> Tracer::Uncontrolled() const {
  std::vector<std::string> sources;
  if (!options_.has_namespaces) sources.emplace_back("process ids");
  if (!arrangements_.has_own_network) sources.emplace_back("the ports and the timing of TCP");
  if (!arrangements_.has_fixed_addresses) sources.emplace_back("memory addresses");
  if (!Machine::CanTrapCpuid()) sources.emplace_back("the rdrand instruction");
  return sources;
}

absl::StatusOr<Supervisor::Ending> Tracer::Run(pid_t process, Time real_limit, Time virtual_limit) {
  real_limit_ = real_limit;
  if (process != command_) world_.scheduler.StopPreempting();
  return RunUntil([&] { return StatusOf(process).has_value(); }, virtual_limit);
}

absl::StatusOr<Supervisor::Ending> Tracer::RunUntil(const std::function<bool()>& is_over,
                                                    Time virtual_limit) {
  const Ticker::Running ticking(ticker_);
  const MatchedTraps traps;
  std::optional<Ending> ending;
  while (!ending.has_value() && stepper_.error().ok()) {
    DoWhatIsDue();
    if (stepper_.TakeHalt()) {
      ending = Ending::kHalt;
    } else if (is_over()) {
      ending = Ending::kExit;
    } else if (Now() >= virtual_limit) {
      ending = Ending::kVirtualTimeLimit;
    } else if (Ticker::ticks() - ticks_at_last_look_ >= kTicksPerLookOutside) {
      ticks_at_last_look_ = Ticker::ticks();
      if (MonotonicNow() >= real_limit_) ending = Ending::kRealTimeLimit;
      TakeSignals();
    } else if (Thread* thread = world_.scheduler.TakeNext()) {
      Step(*thread);
    } else if (!PassTime(virtual_limit)) {
      ending = Ending::kDeadlock;
    }
  }
  if (options_.journal >= 0) WriteAll(options_.journal, std::exchange(journal_, {}));
  FAUX_RETURN_IF_ERROR(stepper_.error());
  return *ending;
}

void Tracer::Step(Thread& thread) {
  const Effect effect = stepper_.Step(thread);
  if (options_.journal >= 0) WriteJournal(thread, effect);
  if (++steps_ % kStepsPerRetryOfUnwatched == 0 &&
      std::exchange(progress_at_retry_, world_.scheduler.progress()) != progress_at_retry_)
    world_.waits.RetryUnwatched();
}

void Tracer::WriteJournal(Thread& thread, Effect effect) {
  absl::StrAppendFormat(&journal_, "%.9f s: thread %s: %s",
                        std::chrono::duration<double>(Now() - kStartOfRun).count(), thread.name,
                        NameOf(effect));
  const bool is_stopped =
      thread.state != Thread::State::kGone && thread.state != Thread::State::kInKernel;
  if (is_stopped && thread.tracee.call().number >= 0)
    absl::StrAppend(&journal_, ", at system call ", thread.tracee.call().number);
  journal_ += '\n';
  if (journal_.size() <= kJournalBuffer) return;
  WriteAll(options_.journal, journal_);
  journal_.clear();
}

void Tracer::DoWhatIsDue() {
  world_.timeline.Expire();
  const bool was_busy = progress_at_chore_ != world_.scheduler.progress();
  if (options_.chore && (Now() >= chore_.due || (was_busy && Now() >= chore_.due_if_busy))) {
    chore_ = options_.chore();
    progress_at_chore_ = world_.scheduler.progress();
  }
  world_.family.ForgetTheDead();
  stepper_.CollectFromKernel();
  world_.waits.WakeThoseWithReadyDescriptors();
}

bool Tracer::PassTime(Time virtual_limit) {
  const uint64_t progress = world_.scheduler.progress();
  if (std::exchange(progress_at_retry_, progress) != progress && world_.waits.RetryUnwatched())
    return true;

  Time next = world_.timeline.next_due();
  if (options_.chore)
    next =
        std::min({next, chore_.due, progress != progress_at_chore_ ? chore_.due_if_busy : kNever});
  const bool has_socket = world_.outside.HasOpenSocket();
  // Where we cannot watch a thread's descriptors, it has to look for itself.
  const Time patience = world_.waits.has_unwatched() ? kLookInterval : kNever;
  if (next != kNever) {
    next = std::min({next, virtual_limit, has_socket ? world_.timeline.After(patience) : kNever});
    if (has_socket) next = std::min(next, Now() + AwaitOutside(next - Now()));
    world_.timeline.AdvanceTo(next);
    return true;
  }
  if (has_socket || world_.waits.has_wait_for_outside()) {
    AwaitOutside(patience);
    return true;
  }
  // We may have missed what would wake a thread, such as a signal of the kernel's own.
  if (std::exchange(progress_at_last_round_, progress) != progress) {
    world_.family.RetryAll();
    return true;
  }
  if (!world_.sockets.may_have_packet_under_way() ||
      std::exchange(progress_at_tcp_, progress) == progress)
    return false;
  AwaitOutside(kPatienceWithTcp);
  return true;
}

Time Tracer::AwaitOutside(Time span) {
  const Ticker::Running quiet(ticker_, /*runs=*/false);
  TakeSignals();
  if (world_.scheduler.has_ready_thread()) return {};
  const Time start = MonotonicNow();
  std::array<pollfd, 2> sources = {{{world_.waits.fd(), POLLIN}, {signals_.get(), POLLIN}}};
  PollUntil(sources, std::min(span == kNever ? kNever : start + span, real_limit_));
  world_.waits.RetryUnwatched();
  world_.scheduler.WakeDormant();
  ticks_at_last_look_ = Ticker::ticks() - kTicksPerLookOutside;
  return MonotonicNow() - start;
}

void Tracer::TakeSignals() {
  for (signalfd_siginfo info; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    const int signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGCHLD) {
      if (world_.family.Sweep()) world_.outside.NoteChance("a process was killed from outside");
      continue;
    }
    world_.outside.NoteChance("it got a signal");
    // A terminal has signalled its whole foreground group already.
    if (info.ssi_code != SI_KERNEL || signal == SIGHUP) Signal(command_, signal);
    for (Process* process : world_.family.processes()) world_.family.AfterSignal(*process, 0);
    // As when its host is paused. It would not act on the signal.
    const Process* const command = world_.family.FindProcess(command_);
    if (command != nullptr && command->is_stopped) Signal(command_, SIGCONT);
  }
}

// True only when the main loop is about to look outside.
bool Tracer::MustPause() const {
  if (Ticker::ticks() - ticks_at_last_look_ < kTicksPerLookOutside) return false;
  sigset_t pending;
  sigpending(&pending);
  sigandset(&pending, &pending, &options_.forwarded);
  sigdelset(&pending, SIGCHLD);
  return sigisemptyset(&pending) == 0 || MonotonicNow() >= real_limit_;
}

void Tracer::EndAll(bool after_a_moment) {
  if (after_a_moment) {
    real_limit_ = MonotonicNow() + kLastRealMoment;
    const uint64_t last_step = steps_ + kLastSteps;
    const auto is_over = [&] {
      return steps_ >= last_step ||
             (!world_.scheduler.has_ready_thread() && world_.timeline.next_due() == kNever);
    };
    RunUntil(is_over, Now() + kLastMoment).IgnoreError();
  }
  for (std::vector<Process*> left; !(left = world_.family.processes()).empty();) {
    // One that we may not signal dies with us.
    if (kill(left.back()->pid, SIGKILL) != 0) return;
    world_.family.Bury(*left.back());
  }
}

std::vector<ThreadView> Tracer::Threads() {
  std::vector<ThreadView> views;
  for (const Process* process : world_.family.processes()) {
    for (const auto& [serial, thread] : process->threads) views.push_back(ViewOf(*thread));
  }
  stepper_.InterruptThoseInKernel();
  return views;
}

void Tracer::Release(pid_t process) {
  Process* const released = world_.family.FindProcess(process);
  if (released == nullptr) return;
  stepper_.InterruptThoseInKernel();
  for (const auto& [serial, thread] : released->threads) {
    if (thread->tracee.is_at_entry()) thread->tracee.Rewind();
    if (!thread->tracee.is_in_call()) Machine::Release(*thread);
  }
  world_.family.Release(*released);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Supervisor>> Supervisor::Create(Options options) {
  if (access("/proc/self/mem", F_OK) != 0) return LastSystemError("it needs /proc");
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<VirtualTime> time,
                        MapFile<VirtualTime>(options.time_file, O_CREAT | O_EXCL));
  // Each stop of a thread would send us one.
  struct sigaction action = {};
  action.sa_flags = SA_NOCLDSTOP;
  sigaction(SIGCHLD, &action, nullptr);
  return std::make_unique<Tracer>(std::move(options), std::move(time));
}

}  // namespace fauxband::lockstep
