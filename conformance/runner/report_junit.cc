#include <string>

#include "absl/strings/str_join.h"
#include "base/report/junit.h"
#include "conformance/runner/report.h"

namespace fauxband::conformance {
namespace {

// JUnit has no expected failures, so a known deviation is reported as skipped. CI systems would
// treat a failure as a regression.
JunitCase JunitCaseOf(const CaseResult& result) {
  const std::string& name = result.tested.name;
  const size_t dot = name.find('.');
  JunitCase test = {.class_name = name.substr(0, dot),
                    .name = name.substr(dot + 1),
                    .seconds = result.seconds,
                    .properties = {{"rules", absl::StrJoin(result.tested.rules, " ")}},
                    .output = result.output};
  if ((result.failed() && !result.known_deviation) || result.passed_unexpectedly()) {
    test.failure = {NameOf(result.tested.level), Headline(result), FailureDetails(result)};
  } else if (result.failed_as_expected()) {
    test.skip_reason = "known deviation: " + result.known_deviation.value_or("");
  } else if (result.verdict == Verdict::kSkipped) {
    test.skip_reason = result.skip_reason;
  }
  return test;
}

JunitSuite JunitSuiteOf(const RunResult& run, Level level) {
  JunitSuite suite = {.name = NameOf(level), .properties = {{"ia", run.ia_name}}};
  suite.properties.insert(suite.properties.end(), run.provider.begin(), run.provider.end());
  for (const CaseResult& result : run.cases) {
    if (result.tested.level == level) suite.cases.push_back(JunitCaseOf(result));
  }
  return suite;
}

}  // namespace

std::string JunitReport(const RunResult& run) {
  return JunitXml("DAT conformance",
                  {JunitSuiteOf(run, Level::kRequired), JunitSuiteOf(run, Level::kAdvisory)});
}

}  // namespace fauxband::conformance
