// The fauxband command. docs/command.md is its manual.

#include <cstdio>

#include "base/command_line/help.h"
#include "base/command_line/parser.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace fauxband::cli {
namespace {

std::string Usage() {
  std::string text =
      "Usage: fauxband COMMAND [ARG...]\n"
      "       fauxband --help | --version\n\n"
      "An RDMA adapter made of software, a DAT provider, and a conformance suite.\n\n"
      "Commands:\n";
  for (const Command& command : AllCommands()) {
    absl::StrAppendFormat(&text, "  %-9s %s\n", command.name, command.summary);
  }
  return text + "\nfauxband COMMAND --help describes a command.\n";
}

absl::StatusOr<int> Invoke(const Command& command, const std::vector<std::string>& words) {
  FAUX_ASSIGN_OR_RETURN(const Invocation invocation, ParseCommandLine(command, words));
  if (invocation.arguments.IsOn(kHelpOption.name) && !command.handles_help) {
    return Print(HelpOf(command));
  }
  return invocation.definition->run(invocation.arguments);
}

int Main(std::vector<std::string> args) {
  if (args.empty()) {
    (void)std::fputs(Usage().c_str(), stderr);
    return kExitTrouble;
  }
  if (args[0] == "help" && args.size() > 1) args = {args[1], "--help"};
  if (args[0] == "help" || args[0] == "--help" || args[0] == "-h") return Print(Usage());
  if (args[0] == "--version") return Print(absl::StrFormat("fauxband %s\n", kVersion));
  for (const Command& command : AllCommands()) {
    if (args[0] != command.name) continue;
    const absl::StatusOr<int> status = Invoke(command, {args.begin() + 1, args.end()});
    return status.ok() ? *status : Fail(status.status());
  }
  return Fail(ErrnoError(EINVAL, "unknown command \"%s\"; fauxband --help lists them", args[0]));
}

}  // namespace
}  // namespace fauxband::cli

int main(int argc, char** argv) { return fauxband::cli::Main({argv + 1, argv + argc}); }
