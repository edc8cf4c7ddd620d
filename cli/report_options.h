// The options of `run` and `explore` that say what counts as a failure, and where it is reported.

#pragma once

#include <string>
#include <vector>

#include "base/child_environment.h"
#include "base/command_line/arguments.h"
#include "base/report/files.h"
#include "base/setting_source.h"
#include "cli/report/render.h"

namespace fauxband::cli {

inline constexpr const char* kSuppressVariable = "FAUXBAND_SUPPRESS";
inline constexpr const char* kStrictVariable = "FAUXBAND_STRICT";
inline constexpr const char* kJunitVariable = "FAUXBAND_JUNIT";
inline constexpr const char* kJsonVariable = "FAUXBAND_JSON";
inline constexpr const char* kHtmlVariable = "FAUXBAND_HTML";

std::vector<Option> ReportOptions();

std::vector<std::string> SuppressionPaths(const SettingSource& source);
absl::StatusOr<bool> IsStrict(const SettingSource& source);
bool WantsReportFile(const SettingSource& source);
// A run inside this one must not take them for its own.
void UnsetReportVariables(Environment& environment);

// `report` need not be complete until they are written.
template <typename Report>
std::vector<ReportFile> ReportFilesOf(const SettingSource& source, const Report& report) {
  const auto named = [&source](const char* variable) {
    return NamedFile{source(variable).origin, source(variable).text};
  };
  return {{named(kJunitVariable), [&report] { return JunitReport(report); }},
          {named(kJsonVariable), [&report] { return JsonReport(report); }},
          {named(kHtmlVariable), [&report] { return HtmlReport(report); }}};
}
// The other files that the options name, which no report may replace.
std::vector<NamedFile> OtherFilesOf(const SettingSource& source);

// On GitHub Actions, has each shown at its line.
void Annotate(const std::vector<Notice>& findings);

// What --strict objects to.
std::vector<std::string> Objections(bool has_completed_request,
                                    const std::vector<RuleFirings>& rules);

}  // namespace fauxband::cli
