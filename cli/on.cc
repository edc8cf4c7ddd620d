// fauxband on: inside a run, puts a command on one of its hosts.

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/fabric_rules.h"
#include "cli/placement.h"
#include "cli/run_folder.h"
#include "cli/supervisor.h"
#include "emu/faults/power.h"

namespace fauxband::cli {
namespace {

// Leaves alone a dat.conf that the user chose.
void UseDatConfOf(const std::string& host, const std::string& run_folder,
                  Environment& environment) {
  if (run_folder.empty() || environment.Get("DAT_OVERRIDE") != environment.Get(kOwnDatConfVariable))
    return;
  const std::string own = HostDatConfIn(run_folder, host);
  const std::string path = access(own.c_str(), F_OK) == 0 ? own : DatConfIn(run_folder);
  environment.Set("DAT_OVERRIDE", path);
  environment.Set(kOwnDatConfVariable, path);
}

// A program cannot start on a host that has no power, and starts late on one that is paused.
absl::Status AwaitHost(const emu::Settings& settings, const emu::Topology& topology,
                       emu::HostIndex host) {
  FAUX_ASSIGN_OR_RETURN(const std::vector<SharedRule> rules, ReadSharedRules(settings, topology));
  for (;;) {
    const Time now = MonotonicNow();
    if (const auto crash = FindHostOutage(rules, emu::FaultKind::kCrash, host, now)) {
      crash->cause->outages().Count(now);
      emu::LosePower(topology.hosts()[host].name, crash->cause->text);
    }
    const auto pause = FindHostOutage(rules, emu::FaultKind::kPause, host, now);
    if (!pause.has_value()) return absl::OkStatus();
    pause->cause->outages().Count(now);
    // In slices, since the rule may be removed.
    std::this_thread::sleep_for(std::min<Time>(pause->end - now, std::chrono::milliseconds(10)));
  }
}

// Becomes the command, so that its process id and its exit status are the caller's to see.
absl::StatusOr<int> ExecOnHost(const Arguments& arguments) {
  Environment environment = Environment::OfThisProcess();
  if (environment.Get(emu::kFabricVariable).empty()) {
    return ErrnoError(EINVAL, "this works only inside a run: fauxband run --hosts N -- SCRIPT");
  }
  environment.Unset(emu::kHostVariable);
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings,
                        emu::SettingsFrom(SourceOf(arguments, environment)));
  const emu::Topology topology = emu::TopologyOf(settings);
  FAUX_ASSIGN_OR_RETURN(const emu::HostIndex host, topology.FindHost(arguments.operands()[0]));
  const std::string& name = topology.hosts()[host].name;
  FAUX_RETURN_IF_ERROR(AwaitHost(settings, topology, host));
  FAUX_RETURN_IF_ERROR(RecordPlacement(settings.fabric, host));
  environment.Set(emu::kHostVariable, name);
  UseDatConfOf(name, settings.run_folder, environment);
  return ExecCommand({arguments.operands().begin() + 1, arguments.operands().end()}, environment);
}

}  // namespace

Command OnCommand() {
  return {
      .name = "on",
      .summary = "Inside a run, run a program on one of its hosts",
      .description = R"(Runs CMD and its children on HOST, where they see only that host's devices.
It works inside `fauxband run --hosts N` or `--topology FILE`, which puts
fauxband in the PATH. CMD takes the place of this process.)",
      .operands = {{"HOST"}, {"CMD", Operand::kProgram}},
      .run = ExecOnHost};
}

}  // namespace fauxband::cli
