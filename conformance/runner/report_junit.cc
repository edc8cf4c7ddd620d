#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "conformance/runner/escape.h"
#include "conformance/runner/report.h"

namespace fauxband::conformance {
namespace {

// JUnit has no expected failures, so a known deviation is reported as skipped. CI systems would
// treat a failure as a regression.
bool IsFailure(const CaseResult& result) {
  return (result.failed() && !result.known_deviation) || result.passed_unexpectedly();
}

bool IsSkip(const CaseResult& result) {
  return result.verdict == Verdict::kSkipped || result.failed_as_expected();
}

std::string Property(const std::string& name, const std::string& value) {
  return absl::StrFormat(R"(<property name="%s" value="%s"/>)", Markup(name), Markup(value));
}

std::string TestCase(const CaseResult& result) {
  const std::string& name = result.tested.name;
  const size_t dot = name.find('.');
  std::string xml = absl::StrFormat(
      "    <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\"%s>\n"
      "      <properties>%s</properties>\n",
      Markup(name.substr(0, dot)), Markup(name.substr(dot + 1)), result.seconds,
      IsSkip(result) ? R"( result="skipped")" : "",
      Property("rules", absl::StrJoin(result.tested.rules, " ")));
  if (IsFailure(result)) {
    absl::StrAppendFormat(&xml, "      <failure type=\"%s\" message=\"%s\">%s</failure>\n",
                          NameOf(result.tested.level), Markup(Headline(result)),
                          Markup(FailureDetails(result)));
  } else if (IsSkip(result)) {
    const std::string reason = result.failed()
                                   ? "known deviation: " + result.known_deviation.value_or("")
                                   : result.skip_reason;
    absl::StrAppendFormat(&xml, "      <skipped message=\"%s\"/>\n", Markup(reason));
  }
  if (!result.output.empty()) {
    absl::StrAppend(&xml, "      <system-out>", Markup(result.output), "</system-out>\n");
  }
  return xml + "    </testcase>\n";
}

std::string TestSuite(const RunResult& run, Level level) {
  int tests = 0;
  int failures = 0;
  int skipped = 0;
  double seconds = 0;
  std::string cases;
  for (const CaseResult& result : run.cases) {
    if (result.tested.level != level) continue;
    ++tests;
    failures += IsFailure(result) ? 1 : 0;
    skipped += IsSkip(result) ? 1 : 0;
    seconds += result.seconds;
    cases += TestCase(result);
  }
  std::string properties = Property("ia", run.ia_name);
  for (const auto& [name, value] : run.provider) properties += Property(name, value);
  return absl::StrFormat(
      "  <testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" "
      "time=\"%.3f\">\n    <properties>%s</properties>\n%s  </testsuite>\n",
      NameOf(level), tests, failures, skipped, seconds, properties, cases);
}

}  // namespace

std::string JunitReport(const RunResult& run) {
  return absl::StrCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n",
                      "<testsuites name=\"DAT conformance\">\n", TestSuite(run, Level::kRequired),
                      TestSuite(run, Level::kAdvisory), "</testsuites>\n");
}

}  // namespace fauxband::conformance
