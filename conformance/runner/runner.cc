#include "conformance/runner/runner.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "base/report/files.h"
#include "conformance/runner/options.h"
#include "conformance/runner/report.h"
#include "conformance/runner/run_case.h"
#include "conformance/runner/selection.h"

namespace fauxband::conformance {
namespace {

enum ExitStatus { kConforms = 0, kDoesNotConform = 1, kCouldNotRun = 2 };

constexpr size_t kMaxExpectationFileSize = size_t{1} << 20;
constexpr int kWaitsPerTimeLimit = 6;

std::vector<ReportFile> ReportFiles(const Options& options, const RunResult& run) {
  return {{{"--junit", options.junit_path}, [&run] { return JunitReport(run); }},
          {{"--json", options.json_path}, [&run] { return JsonReport(run); }},
          {{"--html", options.html_path}, [&run] { return HtmlReport(run); }}};
}

absl::StatusOr<Expectations> LoadExpectations(const std::string& path,
                                              const std::vector<Case>& cases) {
  if (path.empty()) return Expectations();
  FAUX_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, kMaxExpectationFileSize));
  return ParseExpectations(text, path, cases);
}

// Replaces the line of progress, where stderr is a terminal.
void ShowProgress(const std::string& line) {
  if (isatty(STDERR_FILENO) == 0) return;
  winsize size = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  std::cerr << "\r\x1b[K" << line.substr(0, size.ws_col > 0 ? size.ws_col - 1 : 79) << std::flush;
}

void ShowResult(const CaseResult& result, bool verbose) {
  if (!verbose && result.verdict == Verdict::kPassed && !result.known_deviation) return;
  std::cout << Headline(result) << '\n';
  if (result.failed() && (verbose || !result.known_deviation)) {
    std::cout << FailureDetails(result) << '\n';
  }
  std::cout.flush();
}

absl::StatusOr<Properties> DescribeProvider(const Case& probe, Time limit) {
  FAUX_ASSIGN_OR_RETURN(const CaseResult result, RunCase(probe, limit));
  // Properties mean that the IA opened, so the cases can run even if closing it failed.
  if (!result.properties.empty()) return result.properties;
  std::string reason(absl::StripTrailingAsciiWhitespace(result.output));
  if (!reason.empty()) reason += '\n';
  absl::StrAppend(&reason, "cannot test IA \"", Printable(GlobalSettings().ia_name), "\"");
  for (const Finding& finding : result.findings) {
    absl::StrAppend(&reason, ": ", finding.check, ": ", finding.observed);
  }
  return MakeErrnoError(ENODEV, reason);
}

absl::StatusOr<ExitStatus> Run(const Options& options, const Case& probe) {
  const std::vector<Case> all = AllCases();
  FAUX_ASSIGN_OR_RETURN(const std::vector<Case> cases, SelectCases(all, options.filter));
  FAUX_ASSIGN_OR_RETURN(const Expectations known, LoadExpectations(options.expect_path, all));
  if (options.list) {
    for (const Case& c : cases) {
      std::cout << absl::StrFormat("%-72s %s  %s\n", c.name, NameOf(c.level),
                                   absl::StrJoin(c.rules, " "));
    }
    return kConforms;
  }
  FAUX_RETURN_IF_ERROR(
      CheckReportPaths(ReportFiles(options, RunResult()), {{"--expect", options.expect_path}}));

  const auto limit = std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::duration<double>(options.timeout_seconds));
  GlobalSettings() = {.ia_name = options.ia_name,
                      .unreachable_address = options.unreachable_address,
                      .patience = limit / kWaitsPerTimeLimit,
                      .subtypes = options.subtypes};
  RunResult run = {.ia_name = options.ia_name, .strict = options.strict};
  FAUX_ASSIGN_OR_RETURN(run.provider, DescribeProvider(probe, limit));
  std::cout << "Testing " << Printable(run.ia_name) << " with " << cases.size()
            << (cases.size() == 1 ? " case\n" : " cases\n");
  for (const auto& [name, value] : run.provider) {
    std::cout << absl::StrFormat("    %-10s%s\n", Printable(name), Printable(value));
  }
  std::cout << '\n' << std::flush;

  for (const Case& c : cases) {
    ShowProgress(absl::StrFormat("[%d/%d, %d failed] %s", run.cases.size() + 1, cases.size(),
                                 run.Count().failed, c.name));
    absl::StatusOr<CaseResult> result = RunCase(c, limit);
    ShowProgress("");
    FAUX_RETURN_IF_ERROR(result.status());
    if (const auto it = known.find(c.name); it != known.end()) result->known_deviation = it->second;
    ShowResult(*result, options.verbose);
    run.cases.push_back(*std::move(result));
  }
  const absl::Status written = WriteReports(ReportFiles(options, run));
  std::cout << Summary(run) << std::flush;
  FAUX_RETURN_IF_ERROR(written);
  return run.ok() ? kConforms : kDoesNotConform;
}

}  // namespace

int RunSuite(int argc, const char* const* argv, const Case& probe) {
  const absl::StatusOr<Options> options = ParseOptions({argv + 1, argv + argc});
  if (options.ok() && !options->help.empty()) {
    std::cout << options->help;
    return kConforms;
  }
  const absl::StatusOr<ExitStatus> status = options.ok() ? Run(*options, probe) : options.status();
  if (status.ok()) return *status;
  for (const absl::string_view line : absl::StrSplit(status.status().message(), '\n')) {
    Report(Printable(absl::StripPrefix(line, "fauxband: ")));
  }
  return kCouldNotRun;
}

}  // namespace fauxband::conformance
