// fauxband on: inside a run, puts a command on one of its hosts.

#include <unistd.h>

#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/run_folder.h"
#include "cli/supervisor.h"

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
