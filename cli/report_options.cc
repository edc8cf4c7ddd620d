#include "cli/report_options.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/text.h"
#include "emu/settings.h"

namespace fauxband::cli {

std::vector<Option> ReportOptions() {
  return {
      {.name = "suppress",
       .value_name = "FILE",
       .help = "Accept the findings that FILE lists; may be repeated",
       .variable = kSuppressVariable,
       .is_repeatable = true},
      {.name = "strict",
       .help = "Fail if no RDMA request completed, or a rule never fired",
       .variable = kStrictVariable},
      {.name = "junit",
       .value_name = "FILE",
       .help = "Write a JUnit XML report",
       .variable = kJunitVariable},
      {.name = "json",
       .value_name = "FILE",
       .help = "Write a JSON report",
       .variable = kJsonVariable},
      {.name = "html",
       .value_name = "FILE",
       .help = "Write a report as one web page",
       .variable = kHtmlVariable},
  };
}

std::vector<std::string> SuppressionPaths(const SettingSource& source) {
  return absl::StrSplit(source(kSuppressVariable).text, '\n', absl::SkipEmpty());
}

absl::StatusOr<bool> IsStrict(const SettingSource& source) {
  bool is_strict = false;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kStrictVariable, ParseSwitch, is_strict));
  return is_strict;
}

bool WantsReportFile(const SettingSource& source) {
  return !absl::StrCat(source(kJunitVariable).text, source(kJsonVariable).text,
                       source(kHtmlVariable).text)
              .empty();
}

void UnsetReportVariables(Environment& environment) {
  for (const Option& option : ReportOptions()) environment.Unset(option.variable);
}

std::vector<NamedFile> OtherFilesOf(const SettingSource& source) {
  std::vector<NamedFile> files;
  for (const char* variable : {emu::kPcapVariable, emu::kTraceVariable, emu::kFaultsVariable,
                               emu::kTopologyVariable, emu::kProfileVariable})
    files.push_back({source(variable).origin, source(variable).text});
  for (const std::string& path : SuppressionPaths(source))
    files.push_back({source(kSuppressVariable).origin, path});
  return files;
}

void Annotate(const std::vector<Notice>& findings) {
  if (Variable("GITHUB_ACTIONS") != "true") return;
  // The runner reads both streams, and the standard output is the command's.
  for (const Notice& finding : findings)
    WriteAll(STDERR_FILENO, GithubAnnotation(finding, Variable("GITHUB_WORKSPACE")) + "\n");
}

std::vector<std::string> Objections(bool has_completed_request,
                                    const std::vector<RuleFirings>& rules) {
  std::vector<std::string> objections;
  if (!has_completed_request) objections.emplace_back("no RDMA request completed");
  for (const auto& [rule, fired] : rules) {
    if (fired == 0) objections.push_back(absl::StrCat("fault rule \"", rule, "\" never fired"));
  }
  return objections;
}

}  // namespace fauxband::cli
