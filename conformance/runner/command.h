#pragma once

#include "base/command_line/command.h"

namespace fauxband::conformance {

// The suite's command line. `fauxband conform` has the same, and passes it on.
Command SuiteCommand();

}  // namespace fauxband::conformance
