// The renderings of a run. Each escapes whatever came from a provider or a user.

#pragma once

#include <string>

#include "conformance/runner/result.h"

namespace fauxband::conformance {

// "FAILED  Evd.Name (required; EVD-DEQ-1)", with the reason if it was skipped or known to fail.
std::string Headline(const CaseResult& result);
// Indented lines: the findings, the rules that the case cites, and what the provider printed.
std::string FailureDetails(const CaseResult& result);
// The last lines of a run.
std::string Summary(const RunResult& run);

std::string JunitReport(const RunResult& run);
std::string JsonReport(const RunResult& run);
std::string HtmlReport(const RunResult& run);

}  // namespace fauxband::conformance
