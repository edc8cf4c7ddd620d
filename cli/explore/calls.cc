// explore --calls

#include <algorithm>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/crash_signals.h"
#include "base/report/escape.h"
#include "cli/explore/exploration.h"
#include "cli/output.h"
#include "cli/supervisor.h"

namespace fauxband::cli {
namespace {

struct Verdict {
  // Such as "leak" or "abort (SIGABRT)".
  std::string ending;
  // The process that it is about, unless that is the one whose call has failed.
  uint32_t peer = 0;
};

struct CallGroup {
  // Of the one that is shown.
  std::string name;
  // How many others there were, of each function.
  std::map<std::string, uint64_t> others;
};

class CallSweep {
 public:
  explicit CallSweep(Exploration& exploration)
      : exploration_(exploration), base_(exploration.setting().base) {}

  absl::StatusOr<int> Run();

 private:
  absl::Status RunUnharmed();
  // 0 if it has not died of one, or does so anyway, or if that is accepted.
  int CrashOf(const Outcome& outcome, uint32_t process) const;
  std::optional<Verdict> JudgeTrial(const Trial& trial, uint32_t failed) const;
  void Note(uint32_t process, uint64_t call, const Verdict& verdict, const Arguments& arguments,
            const Trial& trial);

  Exploration& exploration_;
  Arguments base_;
  Outcome unharmed_ = {};
  uint64_t failed_calls_ = 0;
  uint64_t handled_ = 0;
  // By what makes two findings alike.
  std::map<std::string, CallGroup> groups_;
};

absl::Status CallSweep::RunUnharmed() {
  const bool chose_checks = base_.Has("checks");
  if (!chose_checks) base_.Add("checks", "leak");
  exploration_.ShowProgress("running the command with no call failed");
  FAUX_ASSIGN_OR_RETURN(Trial trial, exploration_.Try(base_));
  if (!trial.report.findings.empty() && !chose_checks) {
    exploration_.Say("the command leaks even with no call failed, so leaks are not looked for");
    base_.Remove("checks");
    FAUX_ASSIGN_OR_RETURN(trial, exploration_.Try(base_));
  }
  if (exploration_.HasFailed(trial)) return FailsAnyway("no call failed", trial);
  if (trial.outcome.processes == 0)
    return ErrnoError(EINVAL, "the command never used an emulated device");
  unharmed_ = trial.outcome;
  return absl::OkStatus();
}

int CallSweep::CrashOf(const Outcome& outcome, uint32_t process) const {
  if (process >= outcome.ends.size()) return 0;
  const Outcome::ProcessEnd& end = outcome.ends[process];
  int signal = end.signal;
  // A process with handlers of its own tells us nothing, but a script may pass its signal on. One
  // that has called exit has not crashed, whatever its status.
  const int passed_on = outcome.command_status - kKilledBySignal;
  if (signal == 0 && end.pid != 0 && !end.has_exited && unharmed_.ends[process].has_exited &&
      IsCrashSignal(passed_on))
    signal = passed_on;
  const bool is_expected = signal == unharmed_.ends[process].signal ||
                           exploration_.setting().accepted.signals.contains(signal);
  return is_expected ? 0 : signal;
}

std::optional<Verdict> CallSweep::JudgeTrial(const Trial& trial, uint32_t failed) const {
  const Outcome& outcome = trial.outcome;
  if (const int signal = CrashOf(outcome, failed)) return Verdict{DescribeDeath(signal)};
  const auto find_peer = [&](auto condition) -> uint32_t {
    for (uint32_t peer = 1; peer < outcome.ends.size(); ++peer) {
      if (peer != failed && outcome.ends[peer].pid != 0 && condition(peer)) return peer;
    }
    return 0;
  };
  if (const uint32_t peer = find_peer([&](uint32_t each) { return CrashOf(outcome, each) != 0; }))
    return Verdict{DescribeDeath(CrashOf(outcome, peer)), peer};
  if (outcome.signal != 0 && exploration_.HasCommandFailed(trial))
    return Verdict{DescribeCommandEnd(outcome)};

  const Outcome::ProcessEnd own =
      failed < outcome.ends.size() ? outcome.ends[failed] : Outcome::ProcessEnd();
  if (outcome.timed_out && !own.has_exited) return Verdict{DescribeCommandEnd(outcome)};
  const std::vector<Notice>& findings = trial.report.findings;
  if (std::ranges::count(findings, own.pid, &Notice::pid) > 0 && !outcome.timed_out)
    return Verdict{DescribeFindings(findings)};
  if (outcome.timed_out) {
    return Verdict{DescribeCommandEnd(outcome),
                   find_peer([&](uint32_t each) { return !outcome.ends[each].has_exited; })};
  }
  if (findings.empty()) return std::nullopt;
  return Verdict{DescribeFindings(findings), find_peer([&](uint32_t each) {
                   return outcome.ends[each].pid == findings[0].pid;
                 })};
}

// What a peer does when the other end has gone seldom depends on why it went, and a program that
// exits without cleaning up mostly does so everywhere.
void CallSweep::Note(uint32_t process, uint64_t call, const Verdict& verdict,
                     const Arguments& arguments, const Trial& trial) {
  const char* const function = trial.outcome.failed_call.data();
  const std::string name = absl::StrFormat("call %d of process %d, %s", call, process, function);
  std::string ending = verdict.ending;
  if (verdict.peer != 0) {
    absl::StrAppendFormat(&ending, " of its peer, process %d (%s)", verdict.peer,
                          Printable(trial.outcome.ends[verdict.peer].program.data()));
  }
  std::string likeness = ending;
  if (verdict.peer == 0) {
    const bool is_known = process < trial.outcome.ends.size();
    absl::StrAppend(&likeness, " ", ending == "leak" ? "" : function, " ",
                    is_known ? trial.outcome.ends[process].program.data() : "");
    if (trial.outcome.has_mishap && ending != "leak" && exploration_.HasCommandFailed(trial))
      likeness += exploration_.SymptomsOf(trial).back();
  }
  const auto [group, is_new] = groups_.try_emplace(likeness, CallGroup{name});
  if (is_new) return exploration_.Note(name, ending, arguments, trial);
  ++group->second.others[function];
}

absl::StatusOr<int> CallSweep::Run() {
  FAUX_RETURN_IF_ERROR(RunUnharmed());
  for (uint32_t process = 1; process <= unharmed_.processes; ++process) {
    for (uint64_t call = 1;; ++call) {
      Arguments arguments = base_;
      arguments.Add("fault", absl::StrCat("fail-call process=", process, " nth=", call));
      exploration_.ShowProgress(absl::StrFormat("process %d of %d, call %d; findings so far: %d",
                                                process, unharmed_.processes, call,
                                                exploration_.found()));
      FAUX_ASSIGN_OR_RETURN(const Trial trial, exploration_.Try(arguments));
      if (trial.outcome.firings == 0) break;
      ++failed_calls_;
      const std::optional<Verdict> verdict = JudgeTrial(trial, process);
      verdict.has_value() ? Note(process, call, *verdict, arguments, trial) : void(++handled_);
    }
  }
  for (const auto& [likeness, group] : groups_) {
    const auto count = [](std::string* text, const auto& each) {
      absl::StrAppend(text, each.second, " of ", each.first);
    };
    if (!group.others.empty())
      Print(
          absl::StrCat("like ", group.name, ": ", absl::StrJoin(group.others, ", ", count), "\n"));
  }
  return exploration_.Conclude(
      absl::StrFormat("%d calls failed in turn, %d handled", failed_calls_, handled_));
}

}  // namespace

absl::StatusOr<int> TryCalls(Exploration& exploration) { return CallSweep(exploration).Run(); }

}  // namespace fauxband::cli
