// Naming cases: on the command line, and in the expectation file.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/status.h"
#include "conformance/runner/case.h"

namespace fauxband::conformance {

// The cases that any of `patterns` matches, less those that a pattern starting with "-" matches.
// A pattern is a glob, of either letter case, for a rule id, a fixture, a case or one variant. One
// that matches nothing is an error.
absl::StatusOr<std::vector<Case>> SelectCases(const std::vector<Case>& cases,
                                              const std::vector<std::string>& patterns);

// Why each listed case is known to fail, by its name.
using Expectations = std::map<std::string, std::string>;

// Reads lines of "CASE: reason". The error has a line for each bad one, which cites `path`.
absl::StatusOr<Expectations> ParseExpectations(absl::string_view text, const std::string& path,
                                               const std::vector<Case>& cases);

}  // namespace fauxband::conformance
