// fauxband run: a command and its children on a shared fabric.

#include <sys/stat.h>

#include <cstdlib>

#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/installation.h"
#include "cli/run_folder.h"
#include "cli/supervisor.h"
#include "dropin/launch.h"

namespace fauxband::cli {
namespace {

constexpr const char* kUsage = R"(Usage: fauxband run [OPTIONS] [--] CMD [ARG...]

Runs CMD and its children on a private fabric of emulated adapters, with
Fauxband's libraries and a dat.conf that names the devices. Device N has the
address 127.0.0.(N+1). Signals are passed on, and the exit status is CMD's.

)";

// Lets a run inside another tell the outer one's dat.conf from one that the user chose.
constexpr const char* kOwnDatConfVariable = "FAUXBAND_OWN_DAT_CONF";

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

absl::Status PrepareNamedFabric(const std::string& folder) {
  struct stat status = {};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      stat(folder.c_str(), &status) != 0) {
    return LastSystemError("cannot make the fabric's folder " + folder);
  }
  if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
      (status.st_mode & ACCESSPERMS) == S_IRWXU) {
    return absl::OkStatus();
  }
  return ErrnoError(EACCES, "%s: a fabric must be a folder of your own with mode 0700", folder);
}

void ExportLibraries(const std::string& libraries, const RunFolder& folder) {
  const std::string others = Variable("LD_LIBRARY_PATH");
  setenv("LD_LIBRARY_PATH", (others.empty() ? libraries : libraries + ":" + others).c_str(), 1);
  const std::string chosen = Variable("DAT_OVERRIDE");
  if (chosen.empty() || chosen == Variable(kOwnDatConfVariable)) {
    setenv("DAT_OVERRIDE", folder.dat_conf().c_str(), 1);
    setenv(kOwnDatConfVariable, folder.dat_conf().c_str(), 1);
  }
}

absl::StatusOr<int> Run(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const Arguments arguments,
                        ParseArguments(args, kEmulatorOptions, OptionsEnd::kAtFirstOperand));
  if (arguments.help) return Print(kUsage + DescribeOptions(kEmulatorOptions));
  if (arguments.operands.empty()) {
    return ErrnoError(EINVAL, "run needs a command: fauxband run [OPTIONS] -- CMD [ARG...]");
  }
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings, ExportEmulatorOptions(arguments));
  FAUX_ASSIGN_OR_RETURN(const std::string libraries, LibraryFolder());
  if (!settings.fabric.empty()) FAUX_RETURN_IF_ERROR(PrepareNamedFabric(settings.fabric));

  // First, so that no signal can end us while there is a folder to remove.
  const Supervisor supervisor;
  FAUX_ASSIGN_OR_RETURN(const auto folder, RunFolder::Create(EmulatorDatConf(settings, libraries)));
  if (settings.fabric.empty()) setenv(emu::kFabricVariable, folder->fabric().c_str(), 1);
  ExportLibraries(libraries, *folder);
  FAUX_RETURN_IF_ERROR(dropin::ExportDropIns(libraries, folder->path(), settings));
  return supervisor.Run(arguments.operands);
}

}  // namespace

int RunCommand(const std::vector<std::string>& args) {
  const absl::StatusOr<int> status = Run(args);
  return status.ok() ? *status : Fail(status.status());
}

}  // namespace fauxband::cli
