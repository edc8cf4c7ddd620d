#include "cli/deterministic/run.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/hints.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "base/system_names.h"
#include "cli/host_keeper.h"
#include "cli/report/render.h"
#include "lockstep/isolation.h"

namespace fauxband::cli {
namespace {

using RunEnding = lockstep::Supervisor::Ending;

// A longer schedule would not fit on a command line.
constexpr size_t kMostPreemptionsListed = 4000;
constexpr size_t kMostPreemptionsDescribed = 16;
constexpr size_t kMostThreadsDescribed = 200;
constexpr Time kPatienceWithStatus = std::chrono::seconds(10);

absl::Status CannotRun(const absl::Status& cause) {
  return ErrnoError(ErrnoOf(cause), "cannot run deterministically: %s", cause.message());
}

}  // namespace

absl::Status ContinueInNamespaces(const Supervisor& signals) {
  FAUX_ASSIGN_OR_RETURN(const pid_t child, lockstep::ForkIntoNamespaces());
  if (child > 0) _exit(ShellStatusOf(*signals.Await(child)));
  return absl::OkStatus();
}

DeterministicRun::DeterministicRun(Setting setting, const Supervisor& signals, Judge& judge,
                                   RunReport& report)
    : setting_(std::move(setting)), signals_(signals), judge_(judge), report_(report) {}

Time DeterministicRun::StartOf(const ProcessEntry& process) const {
  return supervisor_->BirthOf(process.pid).value_or(Time());
}

absl::StatusOr<CommandEnd> DeterministicRun::Run(const std::vector<std::string>& command) {
  const Determinism& determinism = setting_.determinism;
  const std::string time_file = setting_.emulator.run_folder + "/time";
  setting_.environment.Set(kVirtualTimeVariable, time_file);
  // LeakSanitizer uses ptrace itself.
  setting_.environment.Append("ASAN_OPTIONS", "detect_leaks=0");
  HostKeeper hosts(setting_.emulator, *this);
  auto created = lockstep::Supervisor::Create(
      {.seed = setting_.seed,
       .schedule = determinism.schedule,
       .time_file = time_file,
       .has_namespaces = setting_.namespaces.ok(),
       .forwarded = signals_.blocked(),
       .journal = setting_.journal,
       .may_release = determinism.breakpoint.has_value(),
       .observer = {std::bind_front(&DeterministicRun::OnTrouble, this),
                    std::bind_front(&DeterministicRun::OnPreemption, this)},
       .chore = [&]() -> lockstep::NextChore {
         const Time next = std::min(hosts.Enforce(), judge_.LookIn(Now()));
         return {hosts.next_change(), next};
       }});
  if (!created.ok()) return CannotRun(created.status());
  supervisor_ = *std::move(created);
  const absl::StatusOr<pid_t> process =
      supervisor_->Start([&] { signals_.BecomeCommand(command, setting_.environment); });
  if (!process.ok()) return CannotRun(process.status());
  WarnOfUncontrolled();

  const auto after = [](Time start, Time span) { return span == kNever ? kNever : start + span; };
  const Time stop = determinism.breakpoint.value_or(Breakpoint()).time.value_or(kNever);
  const absl::StatusOr<RunEnding> ending =
      supervisor_->Run(*process, after(MonotonicNow(), setting_.timeout),
                       after(lockstep::kStartOfRun, std::min(stop, determinism.virtual_timeout)));
  if (!ending.ok()) return CannotRun(ending.status());
  report_.deterministic.virtual_seconds =
      std::chrono::duration<double>(Now() - lockstep::kStartOfRun).count();

  const bool is_at_breakpoint =
      *ending == RunEnding::kHalt ||
      (*ending == RunEnding::kVirtualTimeLimit && stop <= determinism.virtual_timeout);
  const bool hangs = *ending != RunEnding::kExit && !is_at_breakpoint;
  if (hangs) ReportHang(*ending);
  absl::Status debugged;
  if (determinism.breakpoint.has_value() && *ending != RunEnding::kExit) {
    debugged = to_debug_.has_value() ? Debug(*to_debug_) : DebugChosenProcess();
  } else if (determinism.breakpoint.has_value()) {
    Report("the command has ended before the place that --gdb names");
  }
  supervisor_->EndAll(/*after_a_moment=*/*ending == RunEnding::kExit);
  FAUX_RETURN_IF_ERROR(debugged);
  const int status = is_at_breakpoint ? SIGKILL : supervisor_->StatusOf(*process).value_or(SIGKILL);
  Summarize(/*has_failed=*/!hangs && !is_at_breakpoint && status != 0);
  if (hangs) return CommandEnd{std::nullopt, *ending == RunEnding::kDeadlock, mishap_.has_value()};
  return CommandEnd{status, false, mishap_.has_value() && !report_.threads.empty()};
}

void DeterministicRun::WarnOfUncontrolled() {
  const std::vector<std::string> sources = supervisor_->Uncontrolled();
  report_.deterministic.uncontrolled = sources;
  report_.deterministic.has_own_network = supervisor_->HasOwnNetwork();
  if (sources.empty() || judge_.audience().shows_findings_itself) return;
  judge_.Warn(absl::StrCat(
      setting_.namespaces.ok()
          ? "on this machine"
          : absl::StrCat("since namespaces are forbidden (", setting_.namespaces.message(), "),"),
      " these can vary between runs: ", absl::StrJoin(sources, "; ")));
}

Notice DeterministicRun::Describe(const ThreadView& thread, const std::string& deed,
                                  TracedStacks& stacks) {
  Notice notice = {.message = absl::StrCat("thread ", thread.name, " ", deed),
                   .program = Printable(thread.program),
                   .pid = thread.pid,
                   .count = 1,
                   .processes = 1};
  std::vector<SourceFrame> frames = symbolizer_.Describe(stacks.Of(thread.pid, thread.tid));
  if (!frames.empty()) notice.stacks = {{"at", std::move(frames)}};
  return notice;
}

bool DeterministicRun::OnTrouble(const ThreadView& thread, Trouble trouble, int code) {
  TracedStacks stacks;
  if (trouble == Trouble::kCrash && !std::exchange(has_crash_, true))
    mishap_ = Describe(thread, "dies of " + SignalName(code), stacks);
  if (trouble == Trouble::kFailedExit && thread.has_hardware && !mishap_.has_value())
    mishap_ = Describe(thread, absl::StrCat("exits with ", code), stacks);
  if (StopsFor(thread, trouble)) to_debug_ = thread;
  return to_debug_.has_value();
}

void DeterministicRun::OnPreemption(const ThreadView& thread,
                                    const lockstep::Preemption& preemption) {
  if (performed_.preemptions.size() <= kMostPreemptionsListed)
    performed_.preemptions.push_back(preemption);
  const size_t listed = setting_.determinism.schedule.preemptions.size();
  if (!judge_.audience().wants_report || listed == 0 || listed > kMostPreemptionsDescribed) return;
  TracedStacks stacks;
  report_.deterministic.preemptions.push_back(
      Describe(thread,
               preemption.stall > Time() ? "loses the CPU for " + DurationText(preemption.stall)
                                         : "lets the other threads go first",
               stacks));
}

void DeterministicRun::ReportHang(RunEnding ending) {
  if (mishap_.has_value()) report_.threads.push_back(*mishap_);
  TracedStacks stacks;
  std::vector<ThreadView> threads = supervisor_->Threads();
  threads.resize(std::min(threads.size(), kMostThreadsDescribed));
  for (const ThreadView& thread : threads) {
    if (thread.is_hardware) continue;
    Notice notice = Describe(thread, thread.doing, stacks);
    // Otherwise it is one of our libraries' own.
    if (!notice.stacks.empty() || thread.tid == thread.pid)
      report_.threads.push_back(std::move(notice));
  }
  if (judge_.audience().shows_findings_itself) return;

  const std::string when =
      DurationText((ending == RunEnding::kDeadlock ? supervisor_->LastProgress() : Now()) -
                   lockstep::kStartOfRun) +
      " of virtual time";
  Report(ending == RunEnding::kDeadlock
             ? absl::StrCat("deadlock at ", when,
                            ": nothing can ever happen again. This is where it stands:")
             : absl::StrCat("the time limit has passed, at ", when,
                            "; ending the command. This is where it stands:"));
  for (const Notice& thread : report_.threads) Report(NoticeText(thread));
  // The debugger is to see what this has shown.
  if (setting_.determinism.breakpoint.has_value()) return;
  // The processes must run to answer, so the one that asks is part of the run.
  const absl::StatusOr<pid_t> status = supervisor_->Start([&] {
    dup2(STDERR_FILENO, STDOUT_FILENO);
    signals_.BecomeCommand({"fauxband", "status"}, setting_.environment);
  });
  if (status.ok())
    supervisor_->Run(*status, MonotonicNow() + kPatienceWithStatus, kNever).IgnoreError();
}

void DeterministicRun::Summarize(bool has_failed) {
  Repeatability& deterministic = report_.deterministic;
  if (performed_.preemptions.size() <= kMostPreemptionsListed)
    deterministic.schedule = lockstep::ScheduleText(performed_);
  for (const std::string& chance : supervisor_->Chances())
    deterministic.chances.push_back(Printable(chance));
  if (has_failed && mishap_.has_value()) report_.threads.push_back(*mishap_);
  if (judge_.audience().shows_findings_itself) return;
  // A program that exits says why itself.
  if (has_failed && has_crash_) Report(NoticeText(*mishap_));
  for (const std::string& chance : deterministic.chances)
    judge_.Warn("this run may not repeat: " + chance);
}

}  // namespace fauxband::cli
