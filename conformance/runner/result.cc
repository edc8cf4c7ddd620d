#include "conformance/runner/result.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace fauxband::conformance {
namespace {

bool HasNewFailures(const RunResult& run) {
  const Counts counts = run.strict ? run.Count() : run.Count(Level::kRequired);
  return counts.failed > counts.known;
}

bool HasStaleExpectations(const RunResult& run) {
  return std::ranges::any_of(run.cases, &CaseResult::passed_unexpectedly);
}

}  // namespace

const char* NameOf(Verdict verdict) {
  if (verdict == Verdict::kPassed) return "passed";
  return verdict == Verdict::kFailed ? "failed" : "skipped";
}

std::string Counts::ToString() const {
  return absl::StrFormat("%d passed, %d failed, %d skipped", passed, failed, skipped);
}

Counts RunResult::Count(std::optional<Level> level) const {
  Counts counts;
  for (const CaseResult& result : cases) {
    if (level && result.tested.level != *level) continue;
    counts.passed += result.verdict == Verdict::kPassed ? 1 : 0;
    counts.failed += result.failed() ? 1 : 0;
    counts.skipped += result.verdict == Verdict::kSkipped ? 1 : 0;
    counts.known += result.failed_as_expected() ? 1 : 0;
  }
  return counts;
}

double RunResult::seconds() const {
  double total = 0;
  for (const CaseResult& result : cases) total += result.seconds;
  return total;
}

bool RunResult::ok() const { return !HasNewFailures(*this) && !HasStaleExpectations(*this); }

std::string RunResult::Conclusion() const {
  if (HasNewFailures(*this)) return "Does not conform.";
  if (HasStaleExpectations(*this)) return "The expectation file lists cases that pass.";
  const Counts all = Count();
  if (all.passed == 0 && all.failed == 0) return "Every case was skipped.";
  const std::string conforms =
      all.known > 0 ? "Conforms, apart from the known deviations" : "Conforms";
  return conforms + (all.failed > all.known ? "; some advisory cases fail." : ".");
}

}  // namespace fauxband::conformance
