// The fauxband command. docs/command.md is its manual.

#include <array>
#include <cstdio>

#include "cli/arguments.h"
#include "cli/commands.h"

namespace fauxband::cli {
namespace {

constexpr const char* kVersion = "fauxband 0.1.0\n";

struct Command {
  const char* name;
  const char* summary;
  absl::StatusOr<int> (*run)(const std::vector<std::string>& args);
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", "Run a program on emulated RDMA adapters", RunCommand},
    {"status", "Show the processes and QPs of a named fabric", StatusCommand},
    {"fault", "Add, list and clear the faults of a named fabric", FaultCommand},
    {"explore", "Run a program under many faults, and find what it does not survive",
     ExploreCommand},
    {"conform", "Run the DAT conformance suite", ConformCommand},
    {"doctor", "Check this machine's devices and dat.conf", DoctorCommand},
    {"profile", "List, show and import device profiles", ProfileCommand},
});

std::string Usage() {
  std::string text =
      "Usage: fauxband COMMAND [ARG...]\n"
      "       fauxband --help | --version\n\n"
      "An RDMA adapter made of software, a DAT provider, and a conformance suite.\n\n"
      "Commands:\n";
  for (const Command& command : kCommands) {
    absl::StrAppendFormat(&text, "  %-9s %s\n", command.name, command.summary);
  }
  return text + "\nfauxband COMMAND --help describes a command.\n";
}

int Main(std::vector<std::string> args) {
  if (args.empty()) {
    (void)std::fputs(Usage().c_str(), stderr);
    return kExitTrouble;
  }
  if (args[0] == "help" && args.size() > 1) args = {args[1], "--help"};
  if (args[0] == "help" || args[0] == "--help" || args[0] == "-h") return Print(Usage());
  if (args[0] == "--version") return Print(kVersion);
  for (const Command& command : kCommands) {
    if (args[0] != command.name) continue;
    const absl::StatusOr<int> status = command.run({args.begin() + 1, args.end()});
    return status.ok() ? *status : Fail(status.status());
  }
  return Fail(ErrnoError(EINVAL, "unknown command \"%s\"; fauxband --help lists them", args[0]));
}

}  // namespace
}  // namespace fauxband::cli

int main(int argc, char** argv) { return fauxband::cli::Main({argv + 1, argv + argc}); }
