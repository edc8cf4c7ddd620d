#pragma once

#include <string>
#include <vector>

#include "base/command_line/command.h"

namespace fauxband::manual {

// The body of the manual page's COMMANDS section, in roff.
std::string CommandsSection(const std::vector<Command>& commands);

}  // namespace fauxband::manual
