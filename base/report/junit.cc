#include "base/report/junit.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/report/escape.h"

namespace fauxband {
namespace {

std::string PropertiesXml(const JunitProperties& properties) {
  std::string xml = "<properties>";
  for (const auto& [name, value] : properties)
    absl::StrAppendFormat(&xml, R"(<property name="%s" value="%s"/>)", Markup(name), Markup(value));
  return xml + "</properties>\n";
}

std::string CaseXml(const JunitCase& test) {
  std::string xml = absl::StrFormat("    <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\"%s>\n",
                                    Markup(test.class_name), Markup(test.name), test.seconds,
                                    test.skip_reason ? R"( result="skipped")" : "");
  if (!test.properties.empty()) absl::StrAppend(&xml, "      ", PropertiesXml(test.properties));
  if (const auto& failure = test.failure) {
    absl::StrAppendFormat(&xml, "      <failure type=\"%s\" message=\"%s\">%s</failure>\n",
                          Markup(failure->type), Markup(failure->message),
                          Markup(failure->details));
  }
  if (test.skip_reason)
    absl::StrAppendFormat(&xml, "      <skipped message=\"%s\"/>\n", Markup(*test.skip_reason));
  if (!test.output.empty())
    absl::StrAppend(&xml, "      <system-out>", Markup(test.output), "</system-out>\n");
  return xml + "    </testcase>\n";
}

std::string SuiteXml(const JunitSuite& suite) {
  int failures = 0;
  int skipped = 0;
  double seconds = 0;
  std::string cases;
  for (const JunitCase& test : suite.cases) {
    failures += test.failure ? 1 : 0;
    skipped += test.skip_reason ? 1 : 0;
    seconds += test.seconds;
    cases += CaseXml(test);
  }
  return absl::StrFormat(
      "  <testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" "
      "time=\"%.3f\">\n    %s%s  </testsuite>\n",
      Markup(suite.name), suite.cases.size(), failures, skipped, seconds,
      PropertiesXml(suite.properties), cases);
}

}  // namespace

std::string JunitXml(const std::string& name, const std::vector<JunitSuite>& suites) {
  std::string xml = absl::StrCat("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"",
                                 Markup(name), "\">\n");
  for (const JunitSuite& suite : suites) xml += SuiteXml(suite);
  return xml + "</testsuites>\n";
}

}  // namespace fauxband
