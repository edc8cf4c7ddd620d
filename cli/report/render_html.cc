#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/report/escape.h"
#include "base/report/html.h"
#include "cli/report/render.h"

namespace fauxband::cli {
namespace {

constexpr const char* kRunStyle = R"(
h3 { margin: 1.4rem 0 .3rem; }
article { border-left: 3px solid var(--line); padding-left: .8rem; margin: .9rem 0; }
article.finding { border-color: var(--failed); }
article p { margin: .2rem 0; overflow-wrap: anywhere; }
tr { border-bottom: 1px solid var(--line); }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.ladder { max-width: 40rem; margin: .6rem 0; font: 13px/1.3 ui-monospace, monospace; }
.ladder header { display: flex; justify-content: space-between; gap: 2rem; font-weight: bold; }
.ladder ol { list-style: none; margin: .2rem 1rem; padding: .2rem 0 .7rem;
             border: solid var(--skipped); border-width: 0 2px; }
.ladder li { position: relative; padding-top: .45rem; text-align: center; border-bottom: 1px solid; }
.ladder li::after { position: absolute; bottom: -.68em; content: "\25B6"; right: -1px; }
.ladder .inbound::after { content: "\25C0"; left: -1px; right: auto; }
.ladder .lost { color: var(--failed); border-bottom-style: dashed; margin-right: 15%; }
.ladder .inbound.lost { margin: 0 0 0 15%; }
.ladder .lost::after { content: "\2716"; }
)";

std::string Heading(int level, const char* text) {
  return absl::StrFormat("<h%d>%s</h%d>\n", level, text, level);
}

std::string Conclusion(bool is_ok, const std::string& details, double seconds,
                       const std::string& command) {
  return absl::StrFormat("<p><b class=%s>%s</b> %s, in %.1f s.</p>\n<pre>%s</pre>\n",
                         is_ok ? "passed" : "failed",
                         is_ok ? "Passed:" : "Failed:", Markup(details), seconds, Markup(command));
}

std::string Lines(const std::vector<std::string>& lines, const char* style) {
  std::string html;
  for (const std::string& line : lines)
    absl::StrAppend(&html, "<p class=", style, ">", Markup(line), "</p>\n");
  return html;
}

std::string Ladder(const Notice& failure) {
  std::string html = absl::StrCat("<div class=ladder><header><span>", Markup(failure.qp),
                                  "</span><span>", Markup(failure.peer), "</span></header><ol>\n");
  for (const Record::Packet& packet : failure.packets) {
    absl::StrAppend(&html, "<li class=\"", packet.is_outbound ? "outbound" : "inbound",
                    packet.is_lost ? " lost" : "", "\">", Markup(packet.text), "\n");
  }
  return html + "</ol></div>\n";
}

std::string Article(const Notice& notice) {
  const bool is_open = !notice.check.empty() && notice.accepted_by.empty();
  const std::string often = HowOften(notice);
  std::string html =
      absl::StrCat("<article", is_open ? " class=finding" : "", "><p><b>", Markup(notice.check),
                   "</b> <small>", Markup(WhoOf(notice)), often.empty() ? "" : ", ", often,
                   "</small><p>", Markup(notice.message), "\n");
  if (!notice.stacks.empty())
    absl::StrAppend(&html, "<pre>", Markup(StacksText(notice).substr(1)), "</pre>\n");
  if (!notice.packets.empty()) html += Ladder(notice);
  if (is_open)
    absl::StrAppend(&html, "<p><small>To accept this:</small> <code>", Markup(notice.accept_with),
                    "</code>\n");
  if (!notice.accepted_by.empty())
    absl::StrAppend(&html, "<p><small>Accepted by ", Markup(notice.accepted_by), ":</small> ",
                    Markup(notice.reason), "\n");
  return html + "</article>\n";
}

std::string Articles(int level, const char* title, const std::vector<Notice>& notices) {
  std::string html = notices.empty() ? "" : Heading(level, title);
  for (const Notice& notice : notices) html += Article(notice);
  return html;
}

std::string RulesTable(int level, const std::vector<RuleFirings>& rules) {
  if (rules.empty()) return "";
  std::string html = Heading(level, "Fault rules") + "<table><tr><th>Rule<th class=number>Fired\n";
  for (const auto& [rule, fired] : rules) {
    absl::StrAppend(&html, "<tr><td><code>", Markup(rule), "</code><td class=\"number",
                    fired == 0 ? " known\">never" : absl::StrCat("\">", fired), "\n");
  }
  return html + "</table>\n";
}

std::string TrafficTable(int level, const RunReport& run) {
  std::string html =
      absl::StrCat(Heading(level, "Traffic"), "<p>Requests that succeeded: ", run.requests,
                   ". Receives: ", run.receives, ".</p>\n");
  if (run.traffic.empty()) return html;
  html += "<table><tr><th>From<th>To<th class=number>Packets<th class=number>Bytes\n";
  for (const auto& [from, to, packets, bytes] : run.traffic)
    absl::StrAppend(&html, "<tr><td>", Markup(from), "<td>", Markup(to), "<td class=number>",
                    packets, "<td class=number>", bytes, "\n");
  return html + "</table>\n";
}

std::string RunSections(int level, const RunReport& run) {
  return absl::StrCat(Conclusion(run.ok(), run.ending, run.seconds, run.command),
                      Lines(run.objections, "failed"), Lines(run.warnings, "known"),
                      Articles(level, "Findings", run.findings),
                      Articles(level, "Threads", run.threads),
                      Articles(level, "Preemptions", run.deterministic.preemptions),
                      Articles(level, "QPs that failed", run.failures),
                      run.output.empty() ? ""
                                         : absl::StrCat(Heading(level, "The end of its output"),
                                                        "<pre>", Markup(run.output), "</pre>\n"),
                      RulesTable(level, run.rules), TrafficTable(level, run),
                      Articles(level, "Explanations", run.explanations),
                      Articles(level, "Accepted findings", run.accepted));
}

}  // namespace

std::string HtmlReport(const RunReport& run) {
  return HtmlPage("fauxband run", kRunStyle, RunSections(2, run));
}

std::string HtmlReport(const ExplorationReport& exploration) {
  std::string html =
      Conclusion(exploration.ok(), exploration.summary, exploration.seconds, exploration.command) +
      Lines(exploration.objections, "failed") + RulesTable(2, exploration.rules);
  for (const RunReport& run : exploration.failed_runs)
    absl::StrAppend(&html, "<h2>", Markup(run.name), "</h2>\n", RunSections(3, run));
  return HtmlPage("fauxband explore", kRunStyle, html);
}

}  // namespace fauxband::cli
