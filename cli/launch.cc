#include "cli/launch.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/os.h"
#include "base/private_folder.h"
#include "base/report/escape.h"
#include "base/system_names.h"
#include "cli/descendants.h"
#include "cli/deterministic/run.h"
#include "cli/emulator_options.h"
#include "cli/gateway_process.h"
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

// Gives all processes the same seed, so that one number repeats the run.
void AddSeed(emu::Settings& settings, bool is_deterministic, Environment& environment,
             Judge& judge) {
  if (settings.seed ||
      (!is_deterministic && std::ranges::none_of(settings.faults, &emu::Rule::is_random)))
    return;
  const uint64_t seed = settings.seed.emplace(emu::ChooseSeed());
  judge.Say(is_deterministic ? DescribeSeedOfRun(seed) : emu::DescribeSeed(seed));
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
  for (size_t number = 0; number < outcome.ends.size(); ++number) {
    const emu::Tally::Ending& ending = tally.endings.at(number);
    outcome.ends[number] = {ending.pid, ending.program, ending.has_exited, ending.signal};
    outcome.ends[number].program.back() = '\0';
  }
  const uint64_t count = tally.firing_count;
  for (size_t index = 0; count <= tally.firings.size() && index < count; ++index) {
    const auto [rule, process, occasion] = tally.firings[index];
    if (rule < rules.size())
      launched.report.packet_firings.push_back({Printable(rules[rule].text), process, occasion});
  }
}

// A mistyped name would leave all on the first host, where no fault between hosts reaches them.
void WarnOfUnusedHostFrom(const Environment& environment, const emu::Tally& tally, Judge& judge) {
  const std::string variable = environment.Get(emu::kHostFromVariable);
  if (variable.empty() || tally.last_process == 0 || tally.has_placed_process) return;
  judge.Warn(absl::StrFormat(
      "no process that used a device had the variable %s, so all were on the first host",
      variable));
}

// Null without a wire, and for a run inside another whose wire and fabric it has inherited.
absl::StatusOr<std::unique_ptr<GatewayProcess>> StartGateway(const Arguments& arguments,
                                                             const Environment& inherited,
                                                             const emu::Settings& settings,
                                                             const emu::FabricFolder& folder,
                                                             Judge& judge) {
  const bool is_inherited = !arguments.Has("wire") && !inherited.Get(kRunFolderVariable).empty() &&
                            emu::WireBoard::Open(settings.fabric).ok();
  if (!settings.topology.has_value() || !settings.topology->wire().has_value() || is_inherited)
    return nullptr;
  const emu::Subnet& subnet = settings.topology->wire()->subnet;
  if (!subnet.has_others())
    judge.Warn(absl::StrFormat("%s holds no other address; give --wire a prefix that has the peers",
                               subnet.ToString()));
  return GatewayProcess::Start(settings, folder);
}

absl::StatusOr<CommandEnd> RunInRealTime(const std::vector<std::string>& command,
                                         const emu::Settings& settings,
                                         const Environment& environment, Time timeout,
                                         const Supervisor& supervisor,
                                         const GatewayProcess* gateway, Judge& judge) {
  if (timeout != kNever) AdoptOrphans();
  const ProcessControl control;
  HostKeeper hosts(settings, control);
  // The command may look at /sys first thing.
  hosts.Enforce();
  const auto chore = [&] { return std::min(hosts.Enforce(), judge.LookIn(MonotonicNow())); };
  FAUX_ASSIGN_OR_RETURN(const std::optional<int> status,
                        supervisor.Run(command, environment, timeout, chore));
  if (!status.has_value()) {
    ReportHang(settings.fabric, emu::TopologyOf(settings));
    EndDescendants(gateway != nullptr ? gateway->pid() : 0);
  }
  hosts.ResumeOwn();
  return CommandEnd{status};
}

Outcome OutcomeOf(const CommandEnd& end) {
  const int status = end.wait_status.has_value() ? ShellStatusOf(*end.wait_status) : kExitTimedOut;
  return {.status = status,
          .command_status = status,
          .signal = WIFSIGNALED(end.wait_status.value_or(0)) ? WTERMSIG(*end.wait_status) : 0,
          .timed_out = !end.wait_status.has_value(),
          .is_deadlock = end.is_deadlock,
          .has_mishap = end.has_mishap};
}

std::string Quoted(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=:,./@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace

std::string DescribeDeath(int signal) {
  return absl::StrCat(signal == SIGABRT ? "abort (" : "crash (", SignalName(signal), ")");
}

std::string DescribeCommandEnd(const Outcome& outcome) {
  if (outcome.timed_out) return outcome.is_deadlock ? "deadlock" : "hang";
  if (outcome.signal != 0) return DescribeDeath(outcome.signal);
  return absl::StrFormat("exit status %d", outcome.command_status);
}

std::string DescribeFindings(const std::vector<Notice>& findings) {
  const auto is_leak = [](const Notice& finding) { return finding.check == "leak"; };
  return !findings.empty() && std::ranges::all_of(findings, is_leak) ? "leak" : "a check failed";
}

std::string DescribeSeedOfRun(uint64_t seed) {
  return absl::StrFormat("this run has seed %d; repeat it with --seed %d", seed, seed);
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
                                Judge::Audience audience, int journal) {
  FAUX_ASSIGN_OR_RETURN(EmulatorSetup setup, SetUpEmulator(arguments, inherited));
  auto& [settings, environment] = setup;
  const SettingSource source = SourceOf(arguments, inherited);
  Time timeout = kNever;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kTimeoutVariable, ParseTimeout, timeout));
  // The limit applies to this run only, so a run inside it must not inherit it.
  environment.Unset(kTimeoutVariable);
  UnsetReportVariables(environment);
  FAUX_ASSIGN_OR_RETURN(const std::optional<Determinism> determinism, DeterminismFrom(source));
  UnsetDeterminismVariables(environment);
  FAUX_ASSIGN_OR_RETURN(const std::unique_ptr<Judge> judge, Judge::Create(source, audience));
  dropin::Preload preload = dropin::Preload::kAll;
  FAUX_RETURN_IF_ERROR(
      ReadSetting(source, dropin::kPreloadVariable, dropin::ParsePreload, preload));
  FAUX_ASSIGN_OR_RETURN(const std::string libraries, LibraryFolder());
  const emu::Topology topology = emu::TopologyOf(settings);

  // The supervisor blocks signals before the folder exists, so that none makes us leave it behind.
  const Supervisor supervisor;
  AddSeed(settings, determinism.has_value(), environment, *judge);
  const absl::Status namespaces =
      determinism.has_value() ? ContinueInNamespaces(supervisor) : absl::OkStatus();
  FAUX_ASSIGN_OR_RETURN(const auto folder,
                        RunFolder::Create(EmulatorDatConf(topology.hosts(), libraries),
                                          determinism.has_value() ? settings.seed : std::nullopt));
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
  const Time start = determinism.has_value() ? lockstep::kStartOfRun : MonotonicNow();
  FAUX_RETURN_IF_ERROR(judge->Watch(folder->path(), start));
  FAUX_ASSIGN_OR_RETURN(const auto tally,
                        emu::Tally::Create(folder->path(), settings.faults, start));
  tally->wants_endings = audience.wants_endings;

  // We hold these open for the whole run, so that a process which starts after the others have
  // ended appends to them and does not start them afresh.
  FAUX_ASSIGN_OR_RETURN(
      const emu::TraceFiles files,
      emu::TraceFiles::Open(settings.diagnostics->pcap, settings.diagnostics->trace));

  settings.fabric = fabric;
  settings.run_folder = folder->path();
  FAUX_ASSIGN_OR_RETURN(const std::unique_ptr<GatewayProcess> gateway,
                        StartGateway(arguments, inherited, settings, *fabric_folder, *judge));
  Launched launched = {};
  auto& [outcome, report] = launched;
  const Time real_start = MonotonicNow();
  FAUX_ASSIGN_OR_RETURN(const CommandEnd end,
                        determinism.has_value()
                            ? DeterministicRun({*determinism, *settings.seed, namespaces, settings,
                                                environment, timeout, journal},
                                               supervisor, *judge, report)
                                  .Run(arguments.operands())
                            : RunInRealTime(arguments.operands(), settings, environment, timeout,
                                            supervisor, gateway.get(), *judge));
  report.seconds = std::chrono::duration<double>(MonotonicNow() - real_start).count();
  if (gateway != nullptr) {
    gateway->Stop();
    if (gateway->board().shows_trouble()) judge->Say(gateway->board().Describe());
  }
  outcome = OutcomeOf(end);
  WarnOfUnusedHostFrom(environment, *tally, *judge);
  Summarize(settings.faults, *tally, *judge, launched);
  report.command_status = outcome.status;
  // A script tells of its child's signal with such a status.
  const bool may_have_crashed =
      outcome.status > kKilledBySignal && outcome.status < kKilledBySignal + NSIG;
  judge->Conclude(topology, outcome.timed_out || may_have_crashed, report);
  outcome.status = report.status;
  report.ending = report.status == report.command_status ? DescribeCommandEnd(outcome)
                                                         : DescribeFindings(report.findings);
  // With the seed that was chosen, so that it repeats the run.
  Arguments repeat = arguments;
  if (const std::string seed = environment.Get(emu::kSeedVariable); !seed.empty())
    repeat.Add("seed", seed);
  report.command = PrintableLines(CommandLine("run", repeat));
  return launched;
}

}  // namespace fauxband::cli
