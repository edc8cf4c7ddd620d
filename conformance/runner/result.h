// What a run found. The reports are renderings of this.

#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conformance/runner/case.h"
#include "conformance/runner/finding.h"

namespace fauxband::conformance {

enum class Verdict { kPassed, kFailed, kSkipped };

const char* NameOf(Verdict verdict);

// Names and values, in the order in which to show them.
using Properties = std::vector<std::pair<std::string, std::string>>;

struct CaseResult {
  Case tested;
  Verdict verdict = Verdict::kPassed;
  std::vector<Finding> findings;
  std::string skip_reason;
  std::string output;     // The provider's stdout and stderr.
  Properties properties;  // From RecordProperty().
  double seconds = 0;
  // The reason that the expectation file gives for this case to fail.
  std::optional<std::string> known_deviation;

  bool failed() const { return verdict == Verdict::kFailed; }
  bool failed_as_expected() const { return failed() && known_deviation.has_value(); }
  bool passed_unexpectedly() const {
    return verdict == Verdict::kPassed && known_deviation.has_value();
  }
};

struct Counts {
  int passed = 0;
  int failed = 0;
  int skipped = 0;
  int known = 0;  // How many of the failures are known deviations.

  // "3 passed, 1 failed, 0 skipped"
  std::string ToString() const;
};

struct RunResult {
  std::string ia_name;
  Properties provider;
  std::vector<CaseResult> cases;
  // Whether advisory failures count against the provider.
  bool strict = false;

  Counts Count(std::optional<Level> level = std::nullopt) const;
  double seconds() const;
  // True if every failure that counts is a known deviation, and no known deviation passed.
  bool ok() const;
  // The same, as a sentence.
  std::string Conclusion() const;
};

}  // namespace fauxband::conformance
