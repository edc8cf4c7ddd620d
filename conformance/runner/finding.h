#pragma once

#include <string>

namespace fauxband::conformance {

// One check that failed. Every field may hold a provider's text, and any may be empty.
struct Finding {
  std::string where;  // "file:line"
  std::string check;
  std::string expected;
  std::string observed;

  bool operator==(const Finding&) const = default;
};

// The GoogleTest message of one of the suite's own checks.
std::string FailureMessage(const std::string& check, const std::string& expected,
                           const std::string& observed);

// Takes a GoogleTest message apart. A comparison has what was observed on its left. A message of
// another shape becomes `check`, whole.
Finding ParseFailure(const std::string& message);

}  // namespace fauxband::conformance
