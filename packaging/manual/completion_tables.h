#pragma once

#include <string>
#include <vector>

#include "base/command_line/command.h"

namespace fauxband::manual {

// The shell functions in which completion.sh looks up what may come next.
std::string CompletionTables(const std::vector<Command>& commands);

}  // namespace fauxband::manual
