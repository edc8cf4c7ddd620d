// fauxband run: a command and its children on a shared fabric.

#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/launch.h"

namespace fauxband::cli {
namespace {

constexpr const char* kRunUsage = R"(Usage: fauxband run [OPTIONS] [--] CMD [ARG...]

Runs CMD and its children on a private fabric of emulated adapters, with
Fauxband's libraries and a dat.conf that names the devices. Device N has the
address 127.0.0.(N+1). Signals are passed on, and the exit status is CMD's.
A fault rule is KIND key=value ..., such as: --fault 'drop op=ack rate=5%'

)";

}  // namespace

absl::StatusOr<int> RunCommand(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const Arguments arguments,
                        ParseArguments(args, kEmulatorOptions, OptionsEnd::kAtFirstOperand));
  if (arguments.help) return Print(kRunUsage + DescribeOptions(kEmulatorOptions));
  if (arguments.operands.empty()) {
    return ErrnoError(EINVAL, "run needs a command: fauxband run [OPTIONS] -- CMD [ARG...]");
  }
  FAUX_ASSIGN_OR_RETURN(const Outcome outcome, Launch(arguments));
  return outcome.status;
}

}  // namespace fauxband::cli
