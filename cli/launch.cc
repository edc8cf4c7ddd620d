#include "cli/launch.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/duration.h"
#include "base/environment.h"
#include "base/os.h"
#include "base/private_folder.h"
#include "cli/descendants.h"
#include "cli/emulator_options.h"
#include "cli/inquiries.h"
#include "cli/installation.h"
#include "cli/run_folder.h"
#include "cli/supervisor.h"
#include "dropin/launch.h"
#include "emu/fabric/folder.h"
#include "emu/faults/tally.h"
#include "emu/trace/files.h"

namespace fauxband::cli {
namespace {

// Lets a run inside another tell the outer one's dat.conf from one that the user chose.
constexpr const char* kOwnDatConfVariable = "FAUXBAND_OWN_DAT_CONF";

void ExportLibraries(const std::string& libraries, const RunFolder& folder) {
  PrependToVariable("LD_LIBRARY_PATH", libraries);
  const std::string chosen = Variable("DAT_OVERRIDE");
  if (chosen.empty() || chosen == Variable(kOwnDatConfVariable)) {
    setenv("DAT_OVERRIDE", folder.dat_conf().c_str(), 1);
    setenv(kOwnDatConfVariable, folder.dat_conf().c_str(), 1);
  }
}

// It is this run's alone, so a run inside it does not inherit it.
absl::StatusOr<Time> TakeTimeout(const Arguments& arguments) {
  const std::string text = Variable(kTimeoutVariable);
  unsetenv(kTimeoutVariable);
  if (text.empty()) return kNever;
  const absl::StatusOr<Time> timeout = ParseDuration(text);
  if (timeout.ok()) return *timeout > Time() ? *timeout : kNever;
  return ErrnoError(EINVAL, "%s: %s",
                    arguments.options.contains("timeout") ? "--timeout" : kTimeoutVariable,
                    timeout.status().message());
}

// One seed for all processes, so that one number replays the run.
void ExportSeed(const emu::Settings& settings) {
  const auto is_random = [](const emu::Rule& rule) { return rule.rate.has_value(); };
  if (settings.seed || std::ranges::none_of(settings.faults, is_random)) return;
  setenv(emu::kSeedVariable, std::to_string(emu::ChooseSeed()).c_str(), 1);
}

void ReportHang(const std::string& fabric) {
  Report("the time limit has passed; ending the command. This is where it stands:");
  const absl::StatusOr<std::string> status = DescribeFabric(fabric);
  if (!status.ok()) return Report(status.status().message());
  (void)std::fputs(status->c_str(), stderr);
}

void Summarize(const std::vector<emu::Rule>& rules, const emu::Tally& tally, Outcome& outcome) {
  for (size_t index = 0; index < rules.size(); ++index) {
    outcome.firings = tally.fired[index];
    Report(emu::DescribeFirings(rules[index].text, outcome.firings));
  }
  outcome.processes = tally.last_member;
  outcome.failed_call = tally.failed_call;
  outcome.failed_call.back() = '\0';
}

void JudgeFindings(const std::string& run_folder, Outcome& outcome) {
  const emu::Checks found = emu::FindingsIn(run_folder);
  if (found.none()) return;
  Report(absl::StrFormat("failed checks: %s; the command's own exit status was %d",
                         emu::NamesOf(found), outcome.status));
  // A hang or a crash is the greater news.
  if (!outcome.timed_out && !outcome.signal()) outcome.status = emu::kExitFindings;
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

absl::StatusOr<Outcome> Launch(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings, ExportEmulatorOptions(arguments));
  FAUX_ASSIGN_OR_RETURN(const Time timeout, TakeTimeout(arguments));
  FAUX_ASSIGN_OR_RETURN(const std::string libraries, LibraryFolder());

  // First, so that no signal can end us while there is a folder to remove.
  const Supervisor supervisor;
  FAUX_ASSIGN_OR_RETURN(const auto folder, RunFolder::Create(EmulatorDatConf(settings, libraries)));
  const std::string fabric = settings.fabric.empty() ? folder->fabric() : settings.fabric;
  FAUX_RETURN_IF_ERROR(PrepareNamedFabric(fabric));
  setenv(emu::kFabricVariable, fabric.c_str(), 1);
  setenv(emu::kRunFolderVariable, folder->path().c_str(), 1);
  ExportLibraries(libraries, *folder);
  FAUX_RETURN_IF_ERROR(dropin::ExportDropIns(libraries, folder->path(), settings));
  ExportSeed(settings);
  FAUX_ASSIGN_OR_RETURN(const auto tally, emu::Tally::Create(folder->path(), settings.faults));

  // While we hold these open, a process appends to them even if it starts after the others end.
  FAUX_ASSIGN_OR_RETURN(
      const emu::TraceFiles files,
      emu::TraceFiles::Open(settings.diagnostics->pcap, settings.diagnostics->trace));

  if (timeout != kNever) AdoptOrphans();
  FAUX_ASSIGN_OR_RETURN(const std::optional<int> status,
                        supervisor.Run(arguments.operands, timeout));
  Outcome outcome = {.status = status.value_or(kExitTimedOut), .timed_out = !status};
  if (outcome.timed_out) {
    ReportHang(fabric);
    EndDescendants();
  }
  // A named fabric outlasts us, and its last member may have been killed.
  if (!settings.fabric.empty()) emu::FabricFolder::Sweep(fabric);
  Summarize(settings.faults, *tally, outcome);
  JudgeFindings(folder->path(), outcome);
  return outcome;
}

}  // namespace fauxband::cli
