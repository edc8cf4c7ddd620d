// The part of a run that differs under --deterministic: the command runs under lockstep/.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/child_environment.h"
#include "cli/deterministic/options.h"
#include "cli/judge.h"
#include "cli/process_table.h"
#include "cli/report/symbolizer.h"
#include "cli/report/traced_stack.h"
#include "cli/supervisor.h"
#include "emu/settings.h"
#include "lockstep/supervisor.h"

namespace fauxband::cli {

// How a command has ended, in either kind of run.
struct CommandEnd {
  // As waitpid gives it. Nothing if it hung.
  std::optional<int> wait_status;
  bool is_deadlock = false;
  // Whether the first of the report's threads has crashed, or exited with an error.
  bool has_mishap = false;
};

// Where that is allowed, the caller goes on as the first process of new namespaces, while its
// parent passes signals on and then exits as it does. Otherwise the result says why not.
absl::Status ContinueInNamespaces(const Supervisor& signals);

class DeterministicRun : private ProcessControl {
 public:
  struct Setting {
    Determinism determinism;
    uint64_t seed;
    // What ContinueInNamespaces has returned.
    absl::Status namespaces;
    // With the run's folder and fabric.
    emu::Settings emulator;
    Environment environment;
    // Of real time.
    Time timeout;
    // If not negative, it gets a line for each step.
    int journal;
  };

  DeterministicRun(Setting setting, const Supervisor& signals, Judge& judge, RunReport& report);

  // Nothing of the command is left afterwards.
  absl::StatusOr<CommandEnd> Run(const std::vector<std::string>& command);

 private:
  using ThreadView = lockstep::ThreadView;
  using Trouble = lockstep::Observer::Trouble;

  Time Now() const override { return supervisor_->Now(); }
  Time StartOf(const ProcessEntry& process) const override;
  void Signal(pid_t process, int signal) const override { supervisor_->Signal(process, signal); }

  bool OnTrouble(const ThreadView& thread, Trouble trouble, int code);
  void OnPreemption(const ThreadView& thread, const lockstep::Preemption& preemption);
  Notice Describe(const ThreadView& thread, const std::string& deed, TracedStacks& stacks);
  void WarnOfUncontrolled();
  void ReportHang(lockstep::Supervisor::Ending ending);
  void Summarize(bool has_failed);

  // In debugging.cc.
  bool StopsFor(const ThreadView& thread, Trouble trouble);
  absl::Status DebugChosenProcess();
  absl::Status Debug(const ThreadView& thread);

  Setting setting_;
  const Supervisor& signals_;
  Judge& judge_;
  RunReport& report_;
  std::unique_ptr<lockstep::Supervisor> supervisor_;
  Symbolizer symbolizer_;
  lockstep::Schedule performed_ = {lockstep::Schedule::Policy::kListed};
  // The first crash, or else the first exit with an error of a process that has used a device.
  std::optional<Notice> mishap_;
  bool has_crash_ = false;
  std::optional<ThreadView> to_debug_;
};

}  // namespace fauxband::cli
