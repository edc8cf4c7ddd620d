// The hosts and devices of a named fabric, as its latest run has them. A command that is outside
// the runs reads them, so that the user need not give them again.

#pragma once

#include <string>

#include "base/child_environment.h"

namespace fauxband::cli {

// Notes those of a run's `environment`. On a full disk it notes nothing, and the run goes on.
void WriteLayout(const std::string& fabric, const Environment& environment);
// Sets the variables that were noted, and that `environment` lacks.
void ReadLayout(const std::string& fabric, Environment& environment);

}  // namespace fauxband::cli
