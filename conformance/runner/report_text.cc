#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/report/escape.h"
#include "conformance/rules/catalogue.h"
#include "conformance/runner/report.h"

namespace fauxband::conformance {
namespace {

constexpr size_t kWidth = 96;
constexpr size_t kMaxOutputLines = 40;

// Every line is indented, so that a provider's text cannot pass for one of the runner's lines.
void AppendField(std::string& text, absl::string_view label, absl::string_view value) {
  if (value.empty()) return;
  for (const absl::string_view line : absl::StrSplit(PrintableLines(value), '\n')) {
    absl::StrAppendFormat(&text, "    %-10s%s\n", label, line);
    label = "";
  }
}

std::string Wrapped(const std::string& sentence) {
  std::string text;
  size_t column = 0;
  for (const absl::string_view word : absl::StrSplit(sentence, ' ')) {
    if (column > 0) {
      const bool fits = column + word.size() < kWidth - 14;
      text += fits ? ' ' : '\n';
      column = fits ? column + 1 : 0;
    }
    absl::StrAppend(&text, word);
    column += word.size();
  }
  return text;
}

std::string FirstLines(const std::string& output) {
  std::vector<absl::string_view> lines =
      absl::StrSplit(absl::StripTrailingAsciiWhitespace(output), '\n');
  if (lines.size() > kMaxOutputLines) {
    lines.resize(kMaxOutputLines);
    lines.emplace_back("[--json and --html have the rest]");
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace

std::string Headline(const CaseResult& result) {
  const char* word = result.failed() ? "FAILED" : NameOf(result.verdict);
  if (result.failed_as_expected()) word = "known";
  if (result.passed_unexpectedly()) word = "STALE";
  std::string line =
      absl::StrFormat("%-7s %s (%s; %s)", word, result.tested.name, NameOf(result.tested.level),
                      absl::StrJoin(result.tested.rules, ", "));
  if (result.verdict == Verdict::kSkipped) {
    absl::StrAppend(&line, ": ", Printable(result.skip_reason));
  } else if (result.known_deviation) {
    absl::StrAppend(&line, result.failed() ? ": " : ": passes, but is listed as failing: ",
                    Printable(*result.known_deviation));
  }
  return line;
}

std::string FailureDetails(const CaseResult& result) {
  std::string text;
  for (const Finding& finding : result.findings) {
    AppendField(text, "at", finding.where);
    AppendField(text, "check", finding.check);
    AppendField(text, "expected", finding.expected);
    AppendField(text, "observed", finding.observed);
  }
  for (const std::string& id : result.tested.rules) {
    if (const Rule* rule = FindRule(id)) {
      AppendField(text, "rule", Wrapped(absl::StrCat(id, ": ", rule->text)));
    }
  }
  AppendField(text, "output", FirstLines(result.output));
  return text;
}

std::string Summary(const RunResult& run) {
  std::string text;
  for (const Level level : {Level::kRequired, Level::kAdvisory}) {
    const Counts counts = run.Count(level);
    absl::StrAppendFormat(&text, "%s: passed %d, failed %d", NameOf(level), counts.passed,
                          counts.failed);
    if (counts.known > 0) absl::StrAppendFormat(&text, " (%d known)", counts.known);
    absl::StrAppendFormat(&text, ", skipped %d\n", counts.skipped);
  }
  return absl::StrFormat("%s%s (%.1f s)\n%s\n", text, run.Conclusion(), run.seconds(),
                         run.Count().ToString());
}

}  // namespace fauxband::conformance
