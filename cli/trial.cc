#include "cli/trial.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/child_process.h"
#include "base/file.h"
#include "base/report/escape.h"
#include "cli/descendants.h"
#include "cli/output.h"
#include "cli/report/render.h"
#include "emu/checks/exit_status.h"

namespace fauxband::cli {
namespace {

constexpr size_t kLinesShown = 8;

// In the child. Replies with the bytes of the Outcome, or else with the error and kExitTrouble.
// The report may be too long for a reply, and has a file of its own.
void LaunchAndReply(const Arguments& arguments, const Environment& inherited, bool wants_report,
                    int report_fd, int reply_fd) {
  AdoptOrphans();
  const absl::StatusOr<Launched> launched =
      Launch(arguments, inherited, {.wants_report = wants_report, .shows_findings_itself = true});
  if (!launched.ok()) {
    WriteAll(reply_fd, launched.status().message());
    _exit(kExitTrouble);
  }
  EndDescendants();
  WriteAll(report_fd, JsonReport(launched->report));
  WriteAll(reply_fd, {reinterpret_cast<const char*>(&launched->outcome), sizeof(Outcome)});
}

std::string LastLines(const std::string& output) {
  const std::vector<std::string> lines = absl::StrSplit(output, '\n', absl::SkipWhitespace());
  std::string text;
  for (std::string line : std::span(lines).last(std::min(lines.size(), kLinesShown))) {
    std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
    absl::StrAppend(&text, Printable(line.substr(0, 300)), "\n");
  }
  return text;
}

}  // namespace

Ending Trial::ending() const {
  if (outcome.timed_out) return Ending::kHang;
  if (outcome.status == 0) return Ending::kSuccess;
  if (outcome.status == emu::kExitFindings) return Ending::kCheckFailed;
  return outcome.signal() ? Ending::kCrash : Ending::kError;
}

std::string Trial::Details() const {
  std::string text;
  for (const absl::string_view line : absl::StrSplit(report.output, '\n', absl::SkipEmpty()))
    absl::StrAppend(&text, "  | ", line, "\n");
  for (const Notice& finding : report.findings)
    absl::StrAppend(&text, "  ", absl::StrReplaceAll(FindingText(finding), {{"\n", "\n  "}}), "\n");
  return text;
}

absl::StatusOr<Trial> RunTrial(const Arguments& arguments, const Environment& inherited,
                               bool wants_report) {
  FAUX_ASSIGN_OR_RETURN(const UniqueFd file, MemoryFile());
  const auto body = [&](int reply_fd) {
    LaunchAndReply(arguments, inherited, wants_report, file.get(), reply_fd);
  };
  FAUX_ASSIGN_OR_RETURN(const ChildResult child, RunInChild(body, {.keeps_end_of_output = true,
                                                                   .ends_its_descendants = true}));
  if (child.exit_status == kExitTrouble) return ErrnoError(EINVAL, "%s", child.reply);
  if (child.reply.size() != sizeof(Outcome)) {
    return ErrnoError(ECHILD, "the process that supervised the command ended early");
  }
  Trial trial = {};
  FAUX_ASSIGN_OR_RETURN(trial.report,
                        ParseJsonReport(ReadPart(file.get(), 0, lseek(file.get(), 0, SEEK_END))));
  trial.report.output = LastLines(child.output);
  std::memcpy(&trial.outcome, child.reply.data(), sizeof trial.outcome);
  return trial;
}

}  // namespace fauxband::cli
