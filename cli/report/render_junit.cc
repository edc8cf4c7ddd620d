#include "absl/strings/str_cat.h"
#include "base/report/junit.h"
#include "cli/report/render.h"

namespace fauxband::cli {
namespace {

// CI systems follow a case from run to run by its name, so this has no pid or address.
JunitCase CaseOfFinding(const Notice& finding) {
  JunitCase test = {.class_name = "check " + finding.check, .name = finding.program};
  if (!finding.stacks.empty()) {
    const SourceFrame& frame = finding.stacks[0].frames[0];
    if (!frame.function.empty()) absl::StrAppend(&test.name, " in ", frame.function);
    if (frame.line > 0) absl::StrAppend(&test.name, ", line ", frame.line);
  }
  if (finding.accepted_by.empty()) {
    test.failure = {finding.check, finding.message, FindingText(finding)};
  } else {
    test.skip_reason = absl::StrCat("accepted by ", finding.accepted_by, ": ", finding.reason);
  }
  return test;
}

void AddObjections(const std::vector<std::string>& objections, JunitSuite& suite) {
  for (const std::string& objection : objections)
    suite.cases.push_back(
        {.class_name = "strict", .name = objection, .failure = {{"strict", objection}}});
}

JunitSuite SuiteOfRun(const RunReport& run) {
  JunitSuite suite = {.name = run.name.empty() ? "run" : run.name,
                      .properties = {{"command", run.command}}};
  for (const auto& [rule, fired] : run.rules)
    suite.properties.emplace_back("fired: " + rule, absl::StrCat(fired));
  JunitCase& command = suite.cases.emplace_back(JunitCase{
      .class_name = "command", .name = suite.name, .seconds = run.seconds, .output = run.output});
  for (const Notice& explanation : run.explanations)
    absl::StrAppend(&command.output, explanation.message, "\n");
  std::string details = run.command;
  for (const Notice& thread : run.threads) absl::StrAppend(&details, "\n", NoticeText(thread));
  if (run.command_status != 0) command.failure = {"command", run.ending, details};
  for (const auto* findings : {&run.findings, &run.accepted}) {
    for (const Notice& finding : *findings) suite.cases.push_back(CaseOfFinding(finding));
  }
  AddObjections(run.objections, suite);
  return suite;
}

}  // namespace

std::string JunitReport(const RunReport& run) {
  return JunitXml("fauxband run", {SuiteOfRun(run)});
}

std::string JunitReport(const ExplorationReport& exploration) {
  std::vector<JunitSuite> suites = {
      {.name = "explore", .properties = {{"command", exploration.command}}}};
  suites[0].cases.push_back({.class_name = "command",
                             .name = "explore",
                             .seconds = exploration.seconds,
                             .output = exploration.summary});
  if (!exploration.failed_runs.empty())
    suites[0].cases[0].failure = {"explore", exploration.summary};
  AddObjections(exploration.objections, suites[0]);
  for (const RunReport& run : exploration.failed_runs) suites.push_back(SuiteOfRun(run));
  return JunitXml("fauxband explore", suites);
}

}  // namespace fauxband::cli
