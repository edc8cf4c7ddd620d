// fauxband explore: runs a command under many faults, and says which ones it does not survive.

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "base/duration.h"
#include "base/report/escape.h"
#include "cli/commands.h"
#include "cli/deterministic/options.h"
#include "cli/emulator_options.h"
#include "cli/explore/exploration.h"
#include "cli/report_options.h"

namespace fauxband::cli {
namespace {

constexpr uint64_t kMaxTrials = 10'000'000;
constexpr uint64_t kDefaultRuns = 100;
constexpr uint64_t kMostJobs = 256;

constexpr std::array kOptionsOfSearch = {"runs", "time", "jobs", "outages"};
// Each trial needs a fabric of its own, and runs with nobody watching.
constexpr std::array<absl::string_view, 4> kOptionsOfOneRun = {"fabric", "verify", "gdb",
                                                               "debugger"};

std::vector<Option> ExploreOptions() {
  std::vector<Option> options = {
      {.name = "runs", .value_name = "N", .help = "Search with N runs (default 100)"},
      {.name = "time", .value_name = "DURATION", .help = "Start no run after this long"},
      {.name = "jobs", .value_name = "N", .help = "Have N runs go on at once (default 1)"},
      {.name = "outages", .help = "Also cut, pause and crash hosts, and remove devices"},
      {.name = "seeds",
       .value_name = "N",
       .help = "Only try N seeds, from --seed or else from 1",
       .is_abbreviable = true},
      {.name = "calls",
       .help = "Only fail each call that creates a resource, in turn",
       .is_abbreviable = true},
      {.name = "accept-exit",
       .value_name = "LIST",
       .help = "These statuses and signals are no finding, as in 1,SIGTERM",
       .is_repeatable = true}};
  std::ranges::copy_if(RunOptions(), std::back_inserter(options), [](const Option& option) {
    return std::ranges::count(kOptionsOfOneRun, option.name) == 0;
  });
  return options;
}

absl::StatusOr<uint64_t> CountOf(const Arguments& arguments, const char* option, uint64_t most,
                                 uint64_t otherwise) {
  if (!arguments.Has(option)) return otherwise;
  uint64_t count = 0;
  if (absl::SimpleAtoi(arguments.Get(option), &count) && count >= 1 && count <= most) return count;
  return ErrnoError(EINVAL, "--%s: expected 1 to %d, not \"%s\"", option, most,
                    absl::CHexEscape(arguments.Get(option)));
}

absl::StatusOr<SearchOptions> SearchOptionsOf(const Arguments& arguments,
                                              const SettingSource& source) {
  SearchOptions options = {.time = kNever,
                           .has_outages = arguments.IsOn("outages"),
                           .has_own_checks = !source(emu::kCheckVariable).text.empty() ||
                                             !source(emu::kChecksVariable).text.empty(),
                           .has_own_timeout = !source(kTimeoutVariable).text.empty()};
  FAUX_ASSIGN_OR_RETURN(options.runs, CountOf(arguments, "runs", kMaxTrials,
                                              arguments.Has("time") ? kMaxTrials : kDefaultRuns));
  FAUX_ASSIGN_OR_RETURN(options.jobs, CountOf(arguments, "jobs", kMostJobs, 1));
  const auto given = [&](const char* option) {
    return SettingText{arguments.Get(option), "--time"};
  };
  FAUX_RETURN_IF_ERROR(ReadSetting(given, "time", ParseDuration, options.time));
  if (arguments.Has("schedule") ||
      (arguments.Has("deterministic") && !arguments.IsOn("deterministic")))
    return ErrnoError(EINVAL,
                      "each run of the search is deterministic, with a schedule of its own");
  if (options.jobs > 1 &&
      !(source(emu::kPcapVariable).text + source(emu::kTraceVariable).text).empty())
    return ErrnoError(EINVAL, "--jobs: runs that go on at once cannot share a capture or a trace");
  return options;
}

// Checks the options that say which, before any run.
absl::StatusOr<std::function<absl::StatusOr<int>(Exploration&)>> ChooseMethod(
    const Arguments& arguments, const SettingSource& source) {
  const bool by_seed = arguments.Has("seeds");
  if (by_seed && arguments.IsOn("calls"))
    return ErrnoError(EINVAL, "expected explore --seeds N or explore --calls, and not both");
  if (!by_seed && !arguments.IsOn("calls")) {
    FAUX_ASSIGN_OR_RETURN(const SearchOptions options, SearchOptionsOf(arguments, source));
    return [options](Exploration& exploration) { return Search(exploration, options); };
  }
  for (const char* option : kOptionsOfSearch) {
    if (arguments.Has(option))
      return ErrnoError(
          EINVAL, "--%s is for the whole search, which has neither --seeds nor --calls", option);
  }
  if (!by_seed) return TryCalls;
  FAUX_ASSIGN_OR_RETURN(const uint64_t count, CountOf(arguments, "seeds", kMaxTrials, 0));
  return [count](Exploration& exploration) { return TrySeeds(exploration, count); };
}

// Every trial reads the file of rules again, which a pipe does not allow. So if it is not a regular
// file, this gives the trials the rules that were read from it. It also does so if they add rules
// of their own, which would otherwise take the place of those in the environment.
void InlineFaults(const emu::Settings& settings, bool adds_rules, Arguments& base,
                  Environment& environment) {
  const std::string file = SourceOf(base, environment)(emu::kFaultsVariable).text;
  std::error_code ignored;
  if (!adds_rules && (file.empty() || std::filesystem::is_regular_file(file, ignored))) return;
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
  Environment environment = Environment::OfThisProcess();
  for (const char* variable : {emu::kFabricVariable, kVerifyVariable, kGdbVariable})
    environment.Unset(variable);
  const SettingSource source = SourceOf(arguments, environment);
  FAUX_ASSIGN_OR_RETURN(const auto method, ChooseMethod(arguments, source));
  const bool is_search = !arguments.Has("seeds") && !arguments.IsOn("calls");
  Exploration::Setting setting = {.base = arguments, .environment = environment};
  for (const char* option : {"seeds", "calls", "accept-exit"}) setting.base.Remove(option);
  for (const char* option : kOptionsOfSearch) setting.base.Remove(option);
  if (!is_search && source(kTimeoutVariable).text.empty()) setting.base.Add("timeout", "30s");
  // All its trials must have the same order of calls, and its printed commands too.
  const bool needs_seed = arguments.IsOn("calls") && source(emu::kSeedVariable).text.empty();
  if (needs_seed && DeterminismFrom(source).value_or(std::nullopt).has_value())
    setting.base.Add("seed", "1");
  if (arguments.Has("accept-exit")) {
    FAUX_ASSIGN_OR_RETURN(setting.accepted, AcceptedExits::Parse(arguments.Get("accept-exit")));
  }
  FAUX_ASSIGN_OR_RETURN(setting.emulator, emu::SettingsFrom(source));
  InlineFaults(setting.emulator, is_search, setting.base, setting.environment);

  ExplorationReport report = {.command = PrintableLines(CommandLine("explore", arguments))};
  const std::vector<ReportFile> files = ReportFilesOf(source, report);
  FAUX_RETURN_IF_ERROR(CheckReportPaths(files, OtherFilesOf(source)));
  FAUX_ASSIGN_OR_RETURN(setting.is_strict, IsStrict(source));
  FAUX_RETURN_IF_ERROR(KeepOnlySuppressions(source, setting.base, setting.environment));
  setting.audience = {.wants_report = is_search || setting.is_strict || WantsReportFile(source),
                      .wants_endings = arguments.IsOn("calls")};
  FAUX_ASSIGN_OR_RETURN(Suppressions suppressions, Suppressions::Load(SuppressionPaths(source)));
  Exploration exploration(std::move(setting), std::move(suppressions), report);
  const Time start = MonotonicNow();
  FAUX_ASSIGN_OR_RETURN(const int status, method(exploration));
  report.seconds = std::chrono::duration<double>(MonotonicNow() - start).count();
  FAUX_RETURN_IF_ERROR(WriteReports(files));
  return status;
}

}  // namespace

Command ExploreCommand() {
  return {.name = "explore",
          .summary = "Search a program's schedules and faults for what it does not survive",
          .description =
              R"(Runs CMD many times, each as `fauxband run` would, and prints the command that
repeats each finding. Exits with 1 if there is one.

By default each run is deterministic and has all checks on. Its seed picks a
schedule, and faults that a correct program must survive. Any failure is a
finding, and is shrunk to the fewest faults and preemptions that show it.

With --seeds, a run that does not exit with 0 is a finding. Without --fault or
--faults, 2% of packets each are dropped, duplicated and reordered.
With --calls, a crash, a hang or a leak is a finding, and an error exit is not.
With either, a run has 30s by default.)",
          .options = ExploreOptions(),
          .operands = {{"CMD", Operand::kProgram}},
          .run = Explore};
}

}  // namespace fauxband::cli
