#pragma once

#include "conformance/runner/case.h"

namespace fauxband::conformance {

// The whole program: runs AllCases() as the arguments say, and returns the exit status.
//
// `probe` runs first. If it fails there is no provider to judge; if not, the properties that it
// recorded describe the provider.
int RunSuite(int argc, const char* const* argv, const Case& probe);

}  // namespace fauxband::conformance
