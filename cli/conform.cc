// fauxband conform: sets the emulator up, and then execs the conformance suite.

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/installation.h"
#include "conformance/runner/command.h"

namespace fauxband::cli {
namespace {

// An address that is reserved for documentation. The emulator sends nothing to it.
constexpr const char* kNoEmulatedHost = "203.0.113.1";

// The suite inherits the file, which is in memory, so there is nothing to remove afterwards.
absl::StatusOr<UniqueFd> PassDatConf(const std::string& text, Environment& environment) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd file, MemoryFile(text));
  fcntl(file.get(), F_SETFD, 0);
  environment.Set("DAT_OVERRIDE", absl::StrCat("/proc/self/fd/", file.get()));
  return file;
}

// Returns only if it fails.
absl::StatusOr<int> ExecSuite(const Arguments& given) {
  Environment inherited = Environment::OfThisProcess();
  // The suite has a fabric of its own, even inside a run.
  inherited.Unset(emu::kWireVariable);
  FAUX_ASSIGN_OR_RETURN(EmulatorSetup setup, SetUpEmulator(given, std::move(inherited)));
  FAUX_ASSIGN_OR_RETURN(const std::string libraries, LibraryFolder());

  const std::vector<emu::HostSpec> host = {emu::OwnHost(setup.settings)};
  const std::vector<std::string> emulated = IaNames(host);
  const std::string ia = given.Has("ia") ? given.Get("ia") : emulated.front();
  Arguments passed = given;
  passed.Remove("profile");
  passed.Add("ia", ia);
  UniqueFd dat_conf;
  if (std::ranges::count(emulated, ia) > 0) {
    setup.environment.Unset(emu::kFabricVariable);
    if (!given.Has("unreachable")) passed.Add("unreachable", kNoEmulatedHost);
    FAUX_ASSIGN_OR_RETURN(dat_conf,
                          PassDatConf(EmulatorDatConf(host, libraries), setup.environment));
  } else if (given.Has("profile")) {
    Report(absl::StrCat("--profile affects ", ia, " only if dat.conf maps it to the emulator"));
  }
  std::vector<std::string> suite = passed.OptionWords();
  suite.insert(suite.begin(), libraries + "/fauxband-conformance");
  return setup.environment.Exec(suite);
}

}  // namespace

Command ConformCommand() {
  Command command = conformance::SuiteCommand();
  std::ranges::find(command.options, std::string("profile"), &Option::name)->suggestions =
      BuiltinProfileNames;
  command.run = ExecSuite;
  // The suite gets --help like any other option.
  command.handles_help = true;
  return command;
}

}  // namespace fauxband::cli
