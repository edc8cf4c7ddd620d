// The renderings of a run and of an exploration. Each escapes what came from a program or a user.

#pragma once

#include <string>

#include "base/status.h"
#include "cli/report/run_report.h"

namespace fauxband::cli {

// As "host1 replica (pid 4711) faux0 qp 0x000112".
std::string WhoOf(const Notice& notice);
// As "3 times in 2 processes". Empty if it happened once.
std::string HowOften(const Notice& notice);
// As "append_entry  log.c:88", below their labels, and each line indented.
std::string StacksText(const Notice& notice);
// Several lines, without the last one's end.
std::string FindingText(const Notice& finding);
// The same for any other notice.
std::string NoticeText(const Notice& notice);
// A workflow command, which GitHub shows at the finding's line. `workspace` is the checkout.
std::string GithubAnnotation(const Notice& finding, const std::string& workspace);

std::string JsonReport(const RunReport& run);
std::string JsonReport(const ExplorationReport& exploration);
absl::StatusOr<RunReport> ParseJsonReport(const std::string& text);

std::string JunitReport(const RunReport& run);
std::string JunitReport(const ExplorationReport& exploration);

std::string HtmlReport(const RunReport& run);
std::string HtmlReport(const ExplorationReport& exploration);

}  // namespace fauxband::cli
