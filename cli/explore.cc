// fauxband explore: runs a command under many faults, and says which ones it does not survive.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/output.h"
#include "cli/report_options.h"
#include "cli/trial.h"

namespace fauxband::cli {
namespace {

constexpr std::array kDefaultFaults = {"drop rate=2%", "duplicate rate=2%", "reorder rate=2%"};
constexpr uint64_t kMaxTrials = 10'000'000;
constexpr size_t kMostRunsReported = 100;

std::vector<Option> ExploreOptions() {
  std::vector<Option> options = {{.name = "seeds",
                                  .value_name = "N",
                                  .help = "Try N seeds, from --seed or else from 1",
                                  .is_abbreviable = true},
                                 {.name = "calls",
                                  .help = "Fail each call that creates a resource, one at a time",
                                  .is_abbreviable = true}};
  // Each trial needs a fabric of its own.
  std::ranges::copy_if(RunOptions(), std::back_inserter(options), [](const Option& option) {
    return option.name != absl::string_view("fabric");
  });
  return options;
}

// Shows progress on stderr: a terminal has one line rewritten, and a log gets a line every 5 s.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Erase(); }

  void Show(const std::string& text) {
    if (on_terminal_) {
      absl::FPrintF(stderr, "\r\033[K%s", text);
    } else if (MonotonicNow() >= next_line_) {
      Report(text);
      next_line_ = MonotonicNow() + std::chrono::seconds(5);
    }
  }

  void Erase() const {
    if (on_terminal_) absl::FPrintF(stderr, "\r\033[K");
  }

 private:
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  Time next_line_ = {};
};

class Exploration {
 public:
  // Each trial is `fauxband run` with `base`, and with the options that the trial adds.
  Exploration(Arguments base, Environment environment, emu::Settings settings, bool is_strict,
              bool wants_report, ExplorationReport& report)
      : base_(std::move(base)),
        environment_(std::move(environment)),
        settings_(std::move(settings)),
        is_strict_(is_strict),
        wants_report_(wants_report),
        report_(report) {
    for (const emu::Rule& rule : settings_.faults) report_.rules.push_back({Printable(rule.text)});
  }

  absl::StatusOr<int> TrySeeds(const std::string& count_text) {
    uint64_t count = 0;
    if (!absl::SimpleAtoi(count_text, &count) || count < 1 || count > kMaxTrials) {
      return ErrnoError(EINVAL, "--seeds: expected 1 to %d, not \"%s\"", kMaxTrials, count_text);
    }
    if (settings_.faults.empty()) {
      for (const char* rule : kDefaultFaults) base_.Add("fault", rule);
    } else if (std::ranges::none_of(settings_.faults, &emu::Rule::is_random)) {
      return ErrnoError(EINVAL, "no rule has a rate= or a range, so every seed would do the same");
    }
    for (uint64_t done = 0; done < count; ++done) {
      Arguments trial = base_;
      const std::string seed = absl::StrCat(settings_.seed.value_or(1) + done);
      trial.Add("seed", seed);
      progress_.Show(
          absl::StrFormat("seed %s, %d of %d; %d findings", seed, done + 1, count, found_));
      FAUX_ASSIGN_OR_RETURN(const Trial result, Try(trial));
      if (result.ending() != Ending::kSuccess) Note("seed " + seed, trial, result);
    }
    return Conclude(absl::StrFormat("%d seeds tried, %d passed", count, count - found_));
  }

  absl::StatusOr<int> TryCalls() {
    FAUX_ASSIGN_OR_RETURN(const uint32_t processes, RunUnharmed());
    uint64_t handled = 0;
    for (uint32_t process = 1; process <= processes; ++process) {
      for (uint64_t call = 1;; ++call) {
        Arguments trial = base_;
        trial.Add("fault", absl::StrCat("fail-call process=", process, " nth=", call));
        progress_.Show(absl::StrFormat("process %d of %d, call %d; %d findings", process, processes,
                                       call, found_));
        FAUX_ASSIGN_OR_RETURN(const Trial result, Try(trial));
        if (result.outcome.firings == 0) break;
        if (result.ending() == Ending::kSuccess || result.ending() == Ending::kError) {
          ++handled;
          continue;
        }
        Note(absl::StrFormat("call %d of process %d, %s", call, process,
                             result.outcome.failed_call.data()),
             trial, result);
      }
    }
    return Conclude(
        absl::StrFormat("%d calls failed in turn, %d handled", handled + found_, handled));
  }

 private:
  // --strict is about all trials together, since a rule need not fire in each.
  absl::StatusOr<Trial> Try(const Arguments& arguments) {
    FAUX_ASSIGN_OR_RETURN(Trial trial,
                          RunTrial(arguments, environment_, wants_report_ || is_strict_));
    const RunReport& run = trial.report;
    has_completed_request_ |= run.requests + run.receives > 0 || run.has_served;
    for (RuleFirings& total : report_.rules) {
      const auto own = std::ranges::find(run.rules, total.rule, &RuleFirings::rule);
      if (own != run.rules.end()) total.fired += own->fired;
    }
    return trial;
  }

  // Makes sure that the command works with no call failed. Gives its number of processes.
  absl::StatusOr<uint32_t> RunUnharmed() {
    const bool chose_checks = base_.Has("checks");
    if (!chose_checks) base_.Add("checks", "leak");
    progress_.Show("running the command with no call failed");
    FAUX_ASSIGN_OR_RETURN(Trial result, Try(base_));
    if (result.ending() == Ending::kCheckFailed && !chose_checks) {
      progress_.Erase();
      Report("the command leaks even with no call failed, so leaks are not looked for");
      base_.Remove("checks");
      FAUX_ASSIGN_OR_RETURN(result, Try(base_));
    }
    if (result.ending() != Ending::kSuccess) {
      return ErrnoError(EINVAL, "the command must work with no call failed, but: %s\n%s",
                        result.report.ending, result.Details());
    }
    if (result.outcome.processes == 0) {
      return ErrnoError(EINVAL, "the command never used an emulated device");
    }
    return result.outcome.processes;
  }

  void Note(const std::string& what, const Arguments& trial, const Trial& result) {
    ++found_;
    progress_.Erase();
    Print(absl::StrFormat("%s: %s\n%s  %s\n", what, result.report.ending, result.Details(),
                          CommandLine("run", trial)));
    Annotate(result.report.findings);
    if (report_.failed_runs.size() < kMostRunsReported)
      report_.failed_runs.emplace_back(result.report).name = what;
  }

  int Conclude(const std::string& summary) const {
    progress_.Erase();
    if (is_strict_) report_.objections = Objections(has_completed_request_, report_.rules);
    for (const std::string& objection : report_.objections) Print("strict: " + objection + "\n");
    report_.summary = absl::StrFormat("%s, %d finding%s", summary, found_, found_ == 1 ? "" : "s");
    const int status = Print(report_.summary + "\n");
    return status == 0 && !report_.ok() ? 1 : status;
  }

  Arguments base_;
  const Environment environment_;
  const emu::Settings settings_;
  const bool is_strict_;
  const bool wants_report_;
  ExplorationReport& report_;
  bool has_completed_request_ = false;
  Progress progress_;
  uint64_t found_ = 0;
};

// Every trial reads the file of rules again, which a pipe does not allow. So if it is not a regular
// file, this gives the trials the rules that were read from it.
void InlineFaultsFromPipe(const emu::Settings& settings, Arguments& base,
                          Environment& environment) {
  const std::string file = SourceOf(base, environment)(emu::kFaultsVariable).text;
  std::error_code ignored;
  if (file.empty() || std::filesystem::is_regular_file(file, ignored)) return;
  environment.Unset(emu::kFaultsVariable);
  base.Remove("faults");
  base.Remove("fault");
  for (const emu::Rule& rule : settings.faults) base.Add("fault", rule.text);
}

// The other options about reports are the exploration's own, and no trial's.
absl::Status KeepOnlySuppressions(const SettingSource& source, Arguments& base,
                                  Environment& environment) {
  UnsetReportVariables(environment);
  for (const Option& option : ReportOptions()) base.Remove(option.name);
  for (const std::string& path : SuppressionPaths(source)) {
    std::error_code ignored;
    if (std::filesystem::is_other(path, ignored))
      return ErrnoError(EINVAL,
                        "%s: each trial reads the suppressions, so they need a regular file", path);
    base.Add("suppress", path);
  }
  return absl::OkStatus();
}

absl::StatusOr<int> Explore(const Arguments& arguments) {
  const bool by_seed = arguments.Has("seeds");
  if (by_seed == arguments.IsOn("calls")) {
    return ErrnoError(EINVAL, "expected explore --seeds N -- CMD, or explore --calls -- CMD");
  }
  Environment environment = Environment::OfThisProcess();
  environment.Unset(emu::kFabricVariable);
  Arguments base = arguments;
  base.Remove("seeds");
  base.Remove("calls");
  const SettingSource source = SourceOf(base, environment);
  if (source(kTimeoutVariable).text.empty()) base.Add("timeout", "30s");
  FAUX_ASSIGN_OR_RETURN(emu::Settings settings, emu::SettingsFrom(source));
  InlineFaultsFromPipe(settings, base, environment);

  ExplorationReport report = {.command = PrintableLines(CommandLine("explore", arguments))};
  const std::vector<ReportFile> files = ReportFilesOf(source, report);
  FAUX_RETURN_IF_ERROR(CheckReportPaths(files, OtherFilesOf(source)));
  FAUX_ASSIGN_OR_RETURN(const bool is_strict, IsStrict(source));
  FAUX_RETURN_IF_ERROR(KeepOnlySuppressions(source, base, environment));
  Exploration exploration(std::move(base), std::move(environment), std::move(settings), is_strict,
                          WantsReportFile(source), report);
  const Time start = MonotonicNow();
  FAUX_ASSIGN_OR_RETURN(const int status, by_seed ? exploration.TrySeeds(arguments.Get("seeds"))
                                                  : exploration.TryCalls());
  report.seconds = std::chrono::duration<double>(MonotonicNow() - start).count();
  FAUX_RETURN_IF_ERROR(WriteReports(files));
  return status;
}

}  // namespace

Command ExploreCommand() {
  return {.name = "explore",
          .summary = "Run a program under many faults, and find what it does not survive",
          .description =
              R"(Runs CMD many times, each as `fauxband run` would, and prints the command that
repeats each finding. Exits with 1 if there is one. A run has 30s by default.
Give either --seeds or --calls.

With --seeds, a run that does not exit with 0 is a finding. Without --fault or
--faults, 2% of packets each are dropped, duplicated and reordered.
With --calls, a crash, a hang or a leak is a finding, and an error exit is not.)",
          .options = ExploreOptions(),
          .operands = {{"CMD", Operand::kProgram}},
          .run = Explore};
}

}  // namespace fauxband::cli
