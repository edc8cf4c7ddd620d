#include "cli/launch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/duration.h"
#include "base/os.h"
#include "base/private_folder.h"
#include "base/report/escape.h"
#include "cli/descendants.h"
#include "cli/emulator_options.h"
#include "cli/host_keeper.h"
#include "cli/inquiries.h"
#include "cli/installation.h"
#include "cli/layout.h"
#include "cli/report_options.h"
#include "cli/run_folder.h"
#include "cli/supervisor.h"
#include "dropin/launch.h"
#include "emu/checks/exit_status.h"
#include "emu/faults/tally.h"
#include "emu/link/folder.h"
#include "emu/trace/files.h"

namespace fauxband::cli {
namespace {

// Through a link, since the other programs of PREFIX/bin must not come before the user's.
absl::Status AddCommandToPath(const std::string& libraries, const RunFolder& folder,
                              Environment& environment) {
  const std::string bin = folder.path() + "/bin";
  if (mkdir(bin.c_str(), S_IRWXU) != 0 ||
      symlink((CommandFolder(libraries) + "/fauxband").c_str(), (bin + "/fauxband").c_str()) != 0) {
    return LastSystemError(bin);
  }
  // With no PATH, programs look in these.
  if (environment.Get("PATH").empty()) environment.Set("PATH", "/bin:/usr/bin");
  environment.Prepend("PATH", bin);
  return absl::OkStatus();
}

absl::Status WriteHostDatConfs(const emu::Topology& topology, const std::string& libraries,
                               const RunFolder& folder) {
  const size_t all = IaNames(topology.hosts()).size();
  for (const emu::HostSpec& host : topology.hosts()) {
    if (IaNames({&host, 1}).size() == all) continue;
    const std::string path = HostDatConfIn(folder.path(), host.name);
    if (!(std::ofstream(path) << EmulatorDatConf({&host, 1}, libraries) << std::flush))
      return LastSystemError(path);
  }
  return absl::OkStatus();
}

void AddLibraries(const std::string& libraries, const RunFolder& folder, Environment& environment) {
  environment.Prepend("LD_LIBRARY_PATH", libraries);
  const std::string chosen = environment.Get("DAT_OVERRIDE");
  if (chosen.empty() || chosen == environment.Get(kOwnDatConfVariable)) {
    environment.Set("DAT_OVERRIDE", folder.dat_conf());
    environment.Set(kOwnDatConfVariable, folder.dat_conf());
  }
}

// Zero means no limit.
absl::StatusOr<Time> ParseTimeout(const std::string& text) {
  FAUX_ASSIGN_OR_RETURN(const Time timeout, ParseDuration(text));
  return timeout > Time() ? timeout : kNever;
}

// Gives all processes the same seed, so that one number repeats the run.
void AddSeed(const emu::Settings& settings, Environment& environment, Judge& judge) {
  if (settings.seed || std::ranges::none_of(settings.faults, &emu::Rule::is_random)) return;
  const uint64_t seed = emu::ChooseSeed();
  judge.Say(emu::DescribeSeed(seed));
  environment.Set(emu::kSeedVariable, std::to_string(seed));
}

void ReportHang(const std::string& fabric, const emu::Topology& topology) {
  Report("the time limit has passed; ending the command. This is where it stands:");
  const absl::StatusOr<std::string> status = DescribeFabric(fabric, topology);
  if (!status.ok()) return Report(status.status().message());
  (void)std::fputs(status->c_str(), stderr);
}

void Summarize(const std::vector<emu::Rule>& rules, const emu::Tally& tally, Judge& judge,
               Launched& launched) {
  Outcome& outcome = launched.outcome;
  for (size_t index = 0; index < rules.size(); ++index) {
    outcome.firings = tally.states[index].fired;
    judge.Say(emu::DescribeFirings(rules[index].text, outcome.firings));
    launched.report.rules.push_back({Printable(rules[index].text), outcome.firings});
  }
  outcome.processes = tally.last_process;
  outcome.failed_call = tally.failed_call;
  outcome.failed_call.back() = '\0';
}

// A mistyped name would leave all on the first host, where no fault between hosts reaches them.
void WarnOfUnusedHostFrom(const Environment& environment, const emu::Tally& tally, Judge& judge) {
  const std::string variable = environment.Get(emu::kHostFromVariable);
  if (variable.empty() || tally.last_process == 0 || tally.has_placed_process) return;
  judge.Warn(absl::StrFormat(
      "no process that used a device had the variable %s, so all were on the first host",
      variable));
}

std::string SignalName(int signal) {
  // Real-time signals have no names.
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? absl::StrCat("SIG", name) : absl::StrCat("signal ", signal);
}

std::string DescribeEnding(const Outcome& outcome, const RunReport& report) {
  if (outcome.timed_out) return "hang";
  if (outcome.signal()) return absl::StrCat("crash (", SignalName(*outcome.signal()), ")");
  if (std::ranges::count(report.findings, "leak", &Notice::check) > 0) return "leak";
  if (outcome.status == emu::kExitFindings) return "a check failed";
  return absl::StrFormat("exit status %d", outcome.status);
}

std::string Quoted(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=:,./@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace

std::optional<int> Outcome::signal() const {
  const int number = status - kKilledBySignal;
  return number > 0 && number < NSIG ? std::optional(number) : std::nullopt;
}

absl::Status PrepareNamedFabric(const std::string& folder) {
  absl::Status status = OpenPrivateFolder(folder).status();
  if (status.ok()) return status;
  return ErrnoError(ErrnoOf(status), "%s cannot hold a fabric: %s", folder, status.message());
}

std::string CommandLine(const char* subcommand, const Arguments& arguments) {
  std::string line = absl::StrCat(Quoted(program_invocation_name), " ", subcommand);
  for (const std::string& word : arguments.OptionWords()) absl::StrAppend(&line, " ", Quoted(word));
  line += " --";
  for (const std::string& word : arguments.operands()) absl::StrAppend(&line, " ", Quoted(word));
  return line;
}

absl::StatusOr<Launched> Launch(const Arguments& arguments, const Environment& inherited,
                                Judge::Audience audience) {
  FAUX_ASSIGN_OR_RETURN(EmulatorSetup setup, SetUpEmulator(arguments, inherited));
  auto& [settings, environment] = setup;
  const SettingSource source = SourceOf(arguments, inherited);
  Time timeout = kNever;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kTimeoutVariable, ParseTimeout, timeout));
  // The limit applies to this run only, so a run inside it must not inherit it.
  environment.Unset(kTimeoutVariable);
  UnsetReportVariables(environment);
  FAUX_ASSIGN_OR_RETURN(const std::unique_ptr<Judge> judge, Judge::Create(source, audience));
  dropin::Preload preload = dropin::Preload::kAll;
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, dropin::kPreloadVariable, dropin::ParsePreload, preload));
  FAUX_ASSIGN_OR_RETURN(const std::string libraries, LibraryFolder());
  const emu::Topology topology = emu::TopologyOf(settings);

  // The supervisor blocks signals before the folder exists, so that none makes us leave it behind.
  const Supervisor supervisor;
  FAUX_ASSIGN_OR_RETURN(const auto folder,
                        RunFolder::Create(EmulatorDatConf(topology.hosts(), libraries)));
  FAUX_RETURN_IF_ERROR(WriteHostDatConfs(topology, libraries, *folder));
  const std::string fabric = settings.fabric.empty() ? folder->fabric() : settings.fabric;
  FAUX_RETURN_IF_ERROR(PrepareNamedFabric(fabric));
  // The fabric lasts while we hold it open, so that no process number is used twice in a run.
  FAUX_ASSIGN_OR_RETURN(const auto fabric_folder, emu::FabricFolder::Open(fabric));
  if (!settings.fabric.empty()) WriteLayout(fabric, environment);
  environment.Set(emu::kFabricVariable, fabric);
  environment.Set(kRunFolderVariable, folder->path());
  AddLibraries(libraries, *folder, environment);
  FAUX_RETURN_IF_ERROR(AddCommandToPath(libraries, *folder, environment));
  FAUX_RETURN_IF_ERROR(dropin::AddDropIns(libraries, folder->path(), topology, preload,
                                          settings.diagnostics->checks.any(), environment));
  AddSeed(settings, environment, *judge);
  FAUX_RETURN_IF_ERROR(judge->Watch(folder->path()));
  FAUX_ASSIGN_OR_RETURN(const auto tally, emu::Tally::Create(folder->path(), settings.faults));

  // We hold these open for the whole run, so that a process which starts after the others have
  // ended appends to them and does not start them afresh.
  FAUX_ASSIGN_OR_RETURN(
      const emu::TraceFiles files,
      emu::TraceFiles::Open(settings.diagnostics->pcap, settings.diagnostics->trace));

  if (timeout != kNever) AdoptOrphans();
  settings.fabric = fabric;
  settings.run_folder = folder->path();
  HostKeeper hosts(settings);
  // The command may look at /sys first thing.
  hosts.Enforce();
  const Time start = MonotonicNow();
  FAUX_ASSIGN_OR_RETURN(const std::optional<int> status,
                        supervisor.Run(arguments.operands(), environment, timeout,
                                       [&] { return std::min(hosts.Enforce(), judge->LookIn()); }));
  Launched launched = {{.status = status.value_or(kExitTimedOut), .timed_out = !status}};
  auto& [outcome, report] = launched;
  report.seconds = std::chrono::duration<double>(MonotonicNow() - start).count();
  if (outcome.timed_out) {
    ReportHang(fabric, topology);
    EndDescendants();
  }
  hosts.ResumeOwn();
  WarnOfUnusedHostFrom(environment, *tally, *judge);
  Summarize(settings.faults, *tally, *judge, launched);
  report.command_status = outcome.status;
  judge->Conclude(topology, outcome.timed_out || outcome.signal(), report);
  outcome.status = report.status;
  report.ending = DescribeEnding(outcome, report);
  // With the seed that was chosen, so that it repeats the run.
  Arguments repeat = arguments;
  if (const std::string seed = environment.Get(emu::kSeedVariable); !seed.empty())
    repeat.Add("seed", seed);
  report.command = PrintableLines(CommandLine("run", repeat));
  return launched;
}

}  // namespace fauxband::cli
