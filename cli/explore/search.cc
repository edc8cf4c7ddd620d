// explore with neither --seeds nor --calls: the whole search.

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/duration.h"
#include "base/report/escape.h"
#include "cli/explore/exploration.h"
#include "cli/explore/scenario.h"
#include "cli/explore/shrink.h"
#include "cli/output.h"
#include "cli/report/render.h"
#include "cli/run_folder.h"

namespace fauxband::cli {
namespace {

using std::chrono::seconds;

// If the first run fails, so many more with no fault must too before the command is blamed.
constexpr uint64_t kSecondOpinions = 8;
// After so many findings, more of the search would be lost on the reader.
constexpr uint64_t kMostFindings = 20;
// A run hangs if it takes this many times as long as the first, and the allowances below besides.
constexpr int kSlowdownOfHang = 10;
constexpr Time kRealAllowance = seconds(30);
constexpr Time kVirtualAllowance = seconds(120);
// Connection requests are retried for over a minute.
constexpr Time kVirtualAllowanceForOutages = seconds(600);
constexpr Time kLongestFirstRun = seconds(300);
constexpr Time kShortestShrinking = seconds(60);

Time AllowanceAfter(double first_run_seconds, Time allowance) {
  return allowance + seconds(static_cast<int64_t>(kSlowdownOfHang * first_run_seconds));
}

class Searcher {
 public:
  Searcher(Exploration& exploration, const SearchOptions& options)
      : exploration_(exploration),
        options_(options),
        topology_(emu::TopologyOf(exploration.setting().emulator)),
        first_seed_(exploration.setting().emulator.seed.value_or(1)),
        base_(exploration.setting().base) {}

  absl::StatusOr<int> Run();

 private:
  struct Job {
    Scenario scenario;
    std::unique_ptr<RunFolder> temporary;
    BackgroundTrial running;
    std::optional<absl::StatusOr<Trial>> result;
  };
  struct Group {
    uint64_t number;
    uint64_t runs = 0;
  };

  Arguments ArgumentsOf(const Scenario& scenario, bool has_time_checks = false) const;
  absl::Status RunCalm();
  absl::Status StartJob();
  absl::Status FinishJob();
  absl::Status Examine(const Scenario& scenario, const Trial& trial);
  absl::Status ShrinkAndNote(const Scenario& scenario, const Trial& trial,
                             const std::string& symptom);
  void NoteFinding(const Scenario& scenario, const Arguments& arguments, Trial trial,
                   const std::string& remark = "");
  std::string NeedsOf(const Scenario& scenario, const Trial& trial) const;
  bool WantsMore() const;

  Exploration& exploration_;
  SearchOptions options_;
  const emu::Topology topology_;
  const uint64_t first_seed_;
  const Time start_ = MonotonicNow();
  Arguments base_;
  RunReport calm_;
  Time virtual_timeout_ = kNever;

  uint64_t started_ = 0;
  uint64_t passed_ = 0;
  std::deque<Job> jobs_;
  std::deque<Group> groups_;
  std::map<std::string, Group*> by_symptom_;
};

// `rnr` is about time, and so would blame the program for what the search has done to it.
Arguments Searcher::ArgumentsOf(const Scenario& scenario, bool has_time_checks) const {
  Arguments arguments = base_;
  arguments.Add("deterministic", "1");
  arguments.Add("seed", absl::StrCat(scenario.seed));
  arguments.Add("schedule", lockstep::ScheduleText(scenario.schedule));
  for (const std::string& rule : scenario.rules) arguments.Add("fault", rule);
  if (virtual_timeout_ != kNever) arguments.Add("virtual-timeout", DurationText(virtual_timeout_));

  emu::Checks checks = exploration_.setting().emulator.diagnostics->checks;
  if (!options_.has_own_checks) arguments.Add("check", "1");
  if (!options_.has_own_checks) checks.set();
  if (has_time_checks || !checks[IndexOf(emu::Check::kRnr)]) return arguments;
  arguments.Remove("check");
  arguments.Add(
      "checks",
      (checks.all() ? "all" : absl::StrReplaceAll(emu::NamesOf(checks), {{" ", ""}})) + ",-rnr");
  return arguments;
}

absl::Status Searcher::RunCalm() {
  exploration_.ShowProgress("running the command with no fault");
  if (!options_.has_own_timeout) base_.Add("timeout", DurationText(kLongestFirstRun));
  Scenario scenario = {first_seed_ + started_++};
  Arguments arguments = ArgumentsOf(scenario, /*has_time_checks=*/true);
  arguments.Remove("fault");
  arguments.Remove("faults");
  FAUX_ASSIGN_OR_RETURN(Trial first, exploration_.TryWithoutFaults(arguments));
  calm_ = first.report;
  const std::vector<std::string>& uncontrolled = calm_.deterministic.uncontrolled;
  if (!uncontrolled.empty()) {
    exploration_.Say("warning: on this machine these can vary between runs: " +
                     absl::StrJoin(uncontrolled, "; "));
  }

  // It may have failed by its schedule. A check that has found something explains a failure too.
  bool can_pass = !exploration_.HasCommandFailed(first) || !exploration_.FindingsOf(first).empty();
  const bool is_slow = first.outcome.timed_out && !first.outcome.is_deadlock;
  for (uint64_t more = 1; !can_pass && !is_slow && more <= kSecondOpinions; ++more) {
    const Scenario other = {first_seed_ + more, {lockstep::Schedule::Policy::kStalls}};
    FAUX_ASSIGN_OR_RETURN(const Trial trial, exploration_.TryWithoutFaults(ArgumentsOf(other)));
    can_pass = !exploration_.HasCommandFailed(trial);
    calm_ = trial.report;
  }
  if (!can_pass) return FailsAnyway("no fault", first);
  if (first.outcome.processes == 0 && !exploration_.HasFailed(first))
    return ErrnoError(EINVAL, "the command never used an emulated device");

  if (exploration_.HasFailed(first)) {
    NoteFinding(scenario, arguments, std::move(first));
  } else {
    ++passed_;
  }
  if (!options_.has_own_timeout)
    base_.Add("timeout", DurationText(AllowanceAfter(calm_.seconds, kRealAllowance)));
  if (!base_.Has("virtual-timeout")) {
    virtual_timeout_ =
        AllowanceAfter(calm_.deterministic.virtual_seconds,
                       options_.has_outages ? kVirtualAllowanceForOutages : kVirtualAllowance);
  }
  if (options_.jobs > 1 && !calm_.deterministic.has_own_network) {
    exploration_.Say("runs cannot have networks of their own here, so there is one at a time");
    options_.jobs = 1;
  }
  return absl::OkStatus();
}

bool Searcher::WantsMore() const {
  return started_ < options_.runs && MonotonicNow() - start_ < options_.time &&
         exploration_.found() < kMostFindings;
}

absl::Status Searcher::StartJob() {
  Scenario scenario =
      DrawScenario(first_seed_ + started_++, calm_, topology_, options_.has_outages);
  Environment environment = exploration_.setting().environment;
  std::unique_ptr<RunFolder> temporary;
  // Runs that go on at once have the same pids, which programs name their files by.
  if (options_.jobs > 1) {
    FAUX_ASSIGN_OR_RETURN(temporary, RunFolder::Create(""));
    environment.Set("TMPDIR", temporary->path());
  }
  FAUX_ASSIGN_OR_RETURN(
      BackgroundTrial running,
      BackgroundTrial::Start(ArgumentsOf(scenario), environment, exploration_.setting().audience));
  jobs_.push_back({std::move(scenario), std::move(temporary), std::move(running)});
  return absl::OkStatus();
}

// In the order of their seeds, so that the findings do not depend on --jobs.
absl::Status Searcher::FinishJob() {
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  exploration_.ShowProgress(absl::StrFormat(
      "run %d; findings so far: %d", job.scenario.seed - first_seed_ + 1, exploration_.found()));
  FAUX_ASSIGN_OR_RETURN(const Trial trial,
                        job.result.has_value() ? *job.result : job.running.Await());
  exploration_.Count(trial);
  return Examine(job.scenario, trial);
}

absl::Status Searcher::Examine(const Scenario& scenario, const Trial& trial) {
  const std::vector<std::string> symptoms = exploration_.SymptomsOf(trial);
  if (symptoms.empty()) ++passed_;
  std::set<Group*> shown;
  for (const std::string& symptom : symptoms) {
    if (!by_symptom_.contains(symptom) && exploration_.found() < kMostFindings) {
      // What is shrunk runs alone, as the printed command will.
      for (Job& job : jobs_) {
        if (!job.result.has_value()) job.result = job.running.Await();
      }
      FAUX_RETURN_IF_ERROR(ShrinkAndNote(scenario, trial, symptom));
      shown.insert(by_symptom_[symptom] = &groups_.back());
    }
    const auto group = by_symptom_.find(symptom);
    if (group != by_symptom_.end() && shown.insert(group->second).second) ++group->second->runs;
  }
  return absl::OkStatus();
}

absl::Status Searcher::ShrinkAndNote(const Scenario& scenario, const Trial& trial,
                                     const std::string& symptom) {
  const auto shows_it = [&](const Trial& other) {
    return std::ranges::count(exploration_.SymptomsOf(other), symptom) > 0;
  };
  const Time deadline =
      MonotonicNow() + AllowanceAfter(kSlowdownOfHang * calm_.seconds, kShortestShrinking);
  int tries = 0;
  const Scenario shrunk = Shrink(scenario, trial.report, [&](const Scenario& candidate) {
    if (MonotonicNow() >= deadline) return false;
    exploration_.ShowProgress(
        absl::StrFormat("shrinking finding %d, try %d", exploration_.found() + 1, ++tries));
    const absl::StatusOr<Trial> other = exploration_.Try(ArgumentsOf(candidate));
    return other.ok() && shows_it(*other);
  });
  FAUX_ASSIGN_OR_RETURN(Trial again, exploration_.Try(ArgumentsOf(shrunk)));
  if (shows_it(again)) {
    NoteFinding(shrunk, ArgumentsOf(shrunk), std::move(again),
                MonotonicNow() >= deadline ? "there was no time to shrink it further" : "");
  } else {
    NoteFinding(scenario, ArgumentsOf(scenario), trial, "it did not repeat; --verify may show why");
  }
  return absl::OkStatus();
}

std::string Searcher::NeedsOf(const Scenario& scenario, const Trial& trial) const {
  if (scenario.is_kind()) return Indented("it takes no fault of the search's, and no preemption");
  std::vector<std::string> needs;
  needs.reserve(scenario.rules.size());
  for (const std::string& rule : scenario.rules) needs.push_back(DescribeRule(rule, topology_));
  const std::vector<Notice>& described = trial.report.deterministic.preemptions;
  for (const Notice& preemption : described) needs.push_back(NoticeText(preemption));
  if (described.empty() && !Scenario{scenario.seed, scenario.schedule}.is_kind())
    needs.emplace_back("threads lose the CPU at many places");
  std::string text = Indented("it takes:");
  for (const std::string& need : needs)
    text += Indented("- " + absl::StrReplaceAll(need, {{"\n", "\n  "}}));
  return text;
}

void Searcher::NoteFinding(const Scenario& scenario, const Arguments& arguments, Trial trial,
                           const std::string& remark) {
  Group& group = groups_.emplace_back(Group{groups_.size() + 1, 1});
  // What an earlier finding has shown is not shown again.
  const std::vector<std::string> symptoms = exploration_.SymptomsOf(trial);
  const std::vector<Notice> all = exploration_.FindingsOf(trial);
  trial.report.findings.clear();
  for (size_t index = 0; index < symptoms.size(); ++index) {
    const bool is_new = by_symptom_.try_emplace(symptoms[index], &group).first->second == &group;
    if (is_new && index < all.size()) trial.report.findings.push_back(all[index]);
  }
  const bool has_only_findings = !exploration_.HasCommandFailed(trial);
  const std::string ending = has_only_findings ? DescribeFindings(trial.report.findings)
                                               : DescribeCommandEnd(trial.outcome);
  // The limits are the search's own, and matter only to a run that hangs.
  Arguments replay = arguments;
  if (!trial.outcome.timed_out || trial.outcome.is_deadlock) {
    if (!options_.has_own_timeout) replay.Remove("timeout");
    if (!base_.Has("virtual-timeout")) replay.Remove("virtual-timeout");
  }
  trial.report.command = PrintableLines(CommandLine("run", replay));
  exploration_.Note(absl::StrCat("finding ", group.number), ending, replay, trial,
                    NeedsOf(scenario, trial) + (remark.empty() ? "" : Indented(remark)));
}

absl::StatusOr<int> Searcher::Run() {
  FAUX_RETURN_IF_ERROR(RunCalm());
  while (WantsMore() || !jobs_.empty())
    FAUX_RETURN_IF_ERROR(WantsMore() && jobs_.size() < options_.jobs ? StartJob() : FinishJob());
  for (const Group& group : groups_) {
    if (group.runs > 1)
      Print(absl::StrFormat("finding %d showed in %d runs\n", group.number, group.runs));
  }
  if (exploration_.found() == kMostFindings)
    exploration_.Say(absl::StrCat("the search has stopped at ", kMostFindings, " findings"));
  if (!exploration_.has_completed_request() && !exploration_.setting().is_strict)
    exploration_.Say("warning: no RDMA request completed in any run");
  return exploration_.Conclude(
      absl::StrFormat("%d run%s, %d passed", started_, started_ == 1 ? "" : "s", passed_));
}

}  // namespace

absl::StatusOr<int> Search(Exploration& exploration, const SearchOptions& options) {
  return Searcher(exploration, options).Run();
}

}  // namespace fauxband::cli
