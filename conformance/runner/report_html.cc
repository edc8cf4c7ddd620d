#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/report/escape.h"
#include "base/report/html.h"
#include "conformance/rules/catalogue.h"
#include "conformance/runner/report.h"

namespace fauxband::conformance {
namespace {

constexpr const char* kStyle = R"(
.overview { display: flex; flex-wrap: wrap; gap: 0 4rem; align-items: start; }
.counts td, .counts thead th + th { text-align: right; }
.counts tr, .findings tr { border-bottom: 1px solid var(--line); }
.rule { border-top: 1px solid var(--line); padding: .45rem 0; }
.rule > summary { display: grid; grid-template-columns: 9rem 1fr 9rem; gap: 1rem; cursor: pointer; }
.rule > summary > :first-child::before { content: "\25B8\A0"; }
.rule[open] > summary > :first-child::before { content: "\25BE\A0"; }
.rule > summary > :last-child { text-align: right; }
.rule ul { list-style: none; margin: .4rem 0 .2rem 10rem; padding: 0; }
.rule li > b { display: inline-block; width: 5rem; }
.findings { width: 100%; table-layout: fixed; font-size: 13px; }
.findings td { font: 13px/1.4 ui-monospace, monospace; white-space: pre-wrap; }
.stale { color: var(--failed); }
#only-failures:checked ~ main .clean { display: none; }
@media (max-width: 45rem) {
  .rule > summary { grid-template-columns: 1fr; gap: 0; }
  .rule > summary > :last-child { text-align: left; }
  .rule ul { margin-left: 0; }
}
)";

bool NeedsAttention(const CaseResult& result) {
  return result.failed() || result.passed_unexpectedly();
}

// The part of `run` that cites any of `rules`.
RunResult Citing(const RunResult& run, std::span<const Rule> rules) {
  RunResult part;
  for (const CaseResult& result : run.cases) {
    const auto cited = [&](const Rule& rule) {
      return std::ranges::count(result.tested.rules, rule.id) > 0;
    };
    if (std::ranges::any_of(rules, cited)) part.cases.push_back(result);
  }
  return part;
}

std::string FindingsTable(const CaseResult& result) {
  std::string html = "<table class=findings><tr><th>Check<th>Expected<th>Observed";
  for (const Finding& finding : result.findings) {
    absl::StrAppend(&html, "<tr><td>", Markup(finding.check), "<br><small>", Markup(finding.where),
                    "</small><td>", Markup(finding.expected), "<td>", Markup(finding.observed));
  }
  html += "</table>";
  if (!result.output.empty()) {
    absl::StrAppend(&html, "<details><summary>The provider's output</summary><pre>",
                    Markup(result.output), "</pre></details>");
  }
  return html;
}

std::string CaseItem(const CaseResult& result) {
  const char* word = result.failed_as_expected() ? "known" : NameOf(result.verdict);
  if (result.passed_unexpectedly()) word = "stale";
  const std::string reason = result.verdict == Verdict::kSkipped
                                 ? result.skip_reason
                                 : result.known_deviation.value_or("");
  return absl::StrFormat("<li%s><b class=%s>%s</b> %s <small>%s</small>%s%s\n",
                         NeedsAttention(result) ? "" : " class=clean", word, word,
                         Markup(result.tested.name), NameOf(result.tested.level),
                         reason.empty() ? "" : ": " + Markup(reason),
                         result.failed() ? FindingsTable(result) : "");
}

std::string Score(const Counts& counts) {
  const int total = counts.passed + counts.failed + counts.skipped;
  if (counts.failed > 0) {
    return absl::StrFormat("<b class=%s>%d of %d failed</b>",
                           counts.failed > counts.known ? "failed" : "known", counts.failed, total);
  }
  if (counts.passed == 0) return "<span class=skipped>skipped</span>";
  return absl::StrFormat("<span class=passed>%d of %d passed</span>", counts.passed, total);
}

std::string RuleEntry(const RunResult& run, const Rule& rule) {
  RunResult part = Citing(run, {&rule, 1});
  if (part.cases.empty()) return "";
  std::ranges::stable_partition(part.cases, NeedsAttention);
  const bool open = std::ranges::any_of(part.cases, NeedsAttention);
  std::string html =
      absl::StrFormat("<details id=\"%s\" %s><summary><b>%s</b><span>%s</span>%s</summary><ul>\n",
                      rule.id, open ? "class=rule open" : "class=\"rule clean\"", rule.id,
                      Markup(rule.text), Score(part.Count()));
  for (const CaseResult& result : part.cases) html += CaseItem(result);
  return html + "</ul></details>\n";
}

std::string CountsHeader(const char* title) {
  return absl::StrCat("<table class=counts><thead><tr><th>", title,
                      "<th>Passed<th>Failed<th>Skipped<tbody>\n");
}

std::string CountsRow(const std::string& label, const Counts& counts) {
  return absl::StrFormat("<tr><th>%s<td>%d<td%s>%d%s<td>%d\n", label, counts.passed,
                         counts.failed > counts.known ? " class=failed" : "", counts.failed,
                         counts.known > 0 ? absl::StrFormat(" (%d known)", counts.known) : "",
                         counts.skipped);
}

}  // namespace

std::string HtmlReport(const RunResult& run) {
  std::string objects = CountsHeader("Object");
  std::string chapters;
  int number = 0;
  for (const Chapter& chapter : Catalogue()) {
    const RunResult part = Citing(run, chapter.rules);
    if (part.cases.empty()) continue;
    ++number;
    objects +=
        CountsRow(absl::StrFormat("<a href=\"#object%d\">%s</a>", number, Markup(chapter.object)),
                  part.Count());
    absl::StrAppendFormat(&chapters, "<section%s><h2 id=object%d>%s</h2>\n",
                          std::ranges::any_of(part.cases, NeedsAttention) ? "" : " class=clean",
                          number, Markup(chapter.object));
    for (const Rule& rule : chapter.rules) chapters += RuleEntry(part, rule);
    chapters += "</section>\n";
  }

  std::string html = absl::StrFormat(
      "<p><b class=%s>%s</b> %s, in %.1f s.</p>\n"
      "<div class=overview><div>\n",
      run.ok() ? "passed" : "failed", run.Conclusion(), run.Count().ToString(), run.seconds());
  absl::StrAppend(&html, CountsHeader("Cases"), CountsRow("Required", run.Count(Level::kRequired)),
                  CountsRow("Advisory", run.Count(Level::kAdvisory)), "</table>\n<table>\n");
  for (const auto& [name, value] : run.provider) {
    absl::StrAppend(&html, "<tr><th>", Markup(name), "<td>", Markup(value), "\n");
  }
  absl::StrAppend(&html, "</table></div>\n", objects, "</table></div>\n",
                  "<p><small>A required case checks what the manual pages or headers say; an "
                  "advisory one, what is inferred or taken from an implementation. A case appears "
                  "under each rule that it cites.</small></p>\n"
                  "<input type=checkbox id=only-failures> "
                  "<label for=only-failures>Show only failures</label>\n<main>\n",
                  chapters, "</main>\n");
  return HtmlPage("DAT conformance of " + run.ia_name, kStyle, html);
}

}  // namespace fauxband::conformance
