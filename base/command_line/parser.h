// Parses a command line with CLI11, as a command's definition says.

#pragma once

#include <string>
#include <vector>

#include "base/command_line/command.h"
#include "base/status.h"

namespace fauxband {

struct Invocation {
  // The command, or the action that was selected. With --help it is always the command.
  const Command* definition;
  // Unless --help was given, there are as many operands as `definition` takes.
  Arguments arguments;
};

// `words` follow the command's name. An error is one line, which names what was wrong.
absl::StatusOr<Invocation> ParseCommandLine(const Command& command,
                                            const std::vector<std::string>& words);

}  // namespace fauxband
