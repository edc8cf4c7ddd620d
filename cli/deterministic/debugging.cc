// --gdb: how a DeterministicRun hands one of its processes to a debugger.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "cli/deterministic/run.h"

namespace fauxband::cli {
namespace {

bool IsNamedBy(const Breakpoint& breakpoint, const lockstep::ThreadView& thread) {
  const std::string& name = breakpoint.process;
  return name == thread.program || name == thread.name || name == absl::StrCat(thread.pid);
}

}  // namespace

bool DeterministicRun::StopsFor(const ThreadView& thread, Trouble trouble) {
  const std::optional<Breakpoint>& breakpoint = setting_.determinism.breakpoint;
  if (!breakpoint.has_value() || breakpoint->time.has_value()) return false;
  if (trouble == Trouble::kFinding && !judge_.HasNewFinding()) return false;
  if (!breakpoint->process.empty()) return IsNamedBy(*breakpoint, thread);
  // Scripts run many commands that are meant to fail.
  return trouble != Trouble::kFailedExit || thread.has_hardware;
}

absl::Status DeterministicRun::DebugChosenProcess() {
  const Breakpoint& breakpoint = *setting_.determinism.breakpoint;
  const std::vector<ThreadView> threads = supervisor_->Threads();
  auto chosen = std::ranges::find_if(threads, [&breakpoint](const ThreadView& thread) {
    return breakpoint.process.empty() ? thread.has_hardware : IsNamedBy(breakpoint, thread);
  });
  if (chosen == threads.end() && breakpoint.process.empty() && !threads.empty()) --chosen;
  if (chosen != threads.end()) return Debug(*chosen);
  std::vector<std::string> others;
  for (const ThreadView& thread : threads) {
    if (thread.tid == thread.pid)
      others.push_back(absl::StrCat(Printable(thread.program), " (pid ", thread.pid, ")"));
  }
  return ErrnoError(ESRCH, "--gdb: no process is named \"%s\" at that time; there are: %s",
                    Printable(breakpoint.process), absl::StrJoin(others, ", "));
}

absl::Status DeterministicRun::Debug(const ThreadView& thread) {
  Report(absl::StrFormat(
      "handing %s (pid %d, thread %s is LWP %d) to the debugger, at %s of virtual time. The other "
      "processes stand still, and the run ends with the debugger.",
      Printable(thread.program), thread.pid, thread.name, thread.tid,
      DurationText(Now() - lockstep::kStartOfRun)));
  supervisor_->Release(thread.pid);
  const pid_t debugger = fork();
  if (debugger < 0) return LastSystemError("cannot start the debugger");
  if (debugger == 0) {
    signals_.BecomeCommand(
        {"/bin/sh", "-c", "exec " + setting_.determinism.debugger + R"( -p "$0")",
         absl::StrCat(thread.pid)},
        Environment::OfThisProcess());
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(debugger, &status, 0));
  kill(thread.pid, SIGKILL);
  const bool has_started = !WIFEXITED(status) || WEXITSTATUS(status) < kCannotRun;
  return has_started ? absl::OkStatus()
                     : ErrnoError(ENOENT, "--gdb: the debugger could not be run");
}

}  // namespace fauxband::cli
