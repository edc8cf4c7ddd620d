// The definitions of the subcommands. Each is in the source file of its name.

#pragma once

#include <vector>

#include "base/command_line/command.h"

namespace fauxband::cli {

inline constexpr const char* kVersion = "0.2.0";

Command RunCommand();
Command OnCommand();
Command StatusCommand();
Command FaultCommand();
Command ExploreCommand();
Command ConformCommand();
Command DoctorCommand();
Command ProfileCommand();

// In the order of --help and of the manual page.
inline std::vector<Command> AllCommands() {
  return {RunCommand(),     OnCommand(),      StatusCommand(), FaultCommand(),
          ExploreCommand(), ConformCommand(), DoctorCommand(), ProfileCommand()};
}

}  // namespace fauxband::cli
