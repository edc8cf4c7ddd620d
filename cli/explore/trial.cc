#include "cli/explore/trial.h"

#include <sys/prctl.h>
#include <sys/wait.h>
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

namespace fauxband::cli {
namespace {

constexpr size_t kLinesShown = 8;

// A child tells of a trial in a file: the bytes of the Outcome and then the report, or else an
// error and the status kExitTrouble.
[[noreturn]] void ExitWith(const absl::StatusOr<Trial>& trial, const UniqueFd& reply) {
  if (!trial.ok()) {
    WriteAll(reply.get(), trial.status().message());
    _exit(kExitTrouble);
  }
  WriteAll(reply.get(), {reinterpret_cast<const char*>(&trial->outcome), sizeof(Outcome)});
  WriteAll(reply.get(), JsonReport(trial->report));
  _exit(EXIT_SUCCESS);
}

absl::StatusOr<Trial> TrialIn(const UniqueFd& reply, int exit_status) {
  const std::string text = ReadPart(reply.get(), 0, lseek(reply.get(), 0, SEEK_END));
  if (exit_status == kExitTrouble) return ErrnoError(EINVAL, "%s", text);
  if (text.size() < sizeof(Outcome))
    return ErrnoError(ECHILD, "the process that supervised the command ended early");
  Trial trial = {};
  std::memcpy(&trial.outcome, text.data(), sizeof trial.outcome);
  FAUX_ASSIGN_OR_RETURN(trial.report, ParseJsonReport(text.substr(sizeof(Outcome))));
  return trial;
}

absl::StatusOr<Trial> LaunchTrial(const Arguments& arguments, const Environment& inherited,
                                  Judge::Audience audience) {
  AdoptOrphans();
  audience.shows_findings_itself = true;
  FAUX_ASSIGN_OR_RETURN(Launched launched, Launch(arguments, inherited, audience));
  EndDescendants();
  return Trial{launched.outcome, std::move(launched.report)};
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

std::string Indented(const std::string& text) {
  return absl::StrCat("  ", absl::StrReplaceAll(text, {{"\n", "\n  "}}), "\n");
}

std::string Trial::Details() const {
  std::string text;
  for (const absl::string_view line : absl::StrSplit(report.output, '\n', absl::SkipEmpty()))
    absl::StrAppend(&text, "  | ", line, "\n");
  for (const Notice& finding : report.findings) text += Indented(FindingText(finding));
  for (const Notice& thread : report.threads) text += Indented(NoticeText(thread));
  for (const std::string& chance : report.deterministic.chances)
    text += Indented("it may not repeat: " + chance);
  return text;
}

absl::StatusOr<Trial> RunTrial(const Arguments& arguments, const Environment& inherited,
                               Judge::Audience audience) {
  FAUX_ASSIGN_OR_RETURN(const UniqueFd reply, MemoryFile());
  const auto body = [&](int /*reply_fd*/) {
    ExitWith(LaunchTrial(arguments, inherited, audience), reply);
  };
  FAUX_ASSIGN_OR_RETURN(const ChildResult child, RunInChild(body, {.keeps_end_of_output = true,
                                                                   .ends_its_descendants = true}));
  FAUX_ASSIGN_OR_RETURN(Trial trial, TrialIn(reply, child.exit_status));
  trial.report.output = LastLines(child.output);
  return trial;
}

absl::StatusOr<BackgroundTrial> BackgroundTrial::Start(const Arguments& arguments,
                                                       const Environment& inherited,
                                                       Judge::Audience audience) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd reply, MemoryFile());
  (void)std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child > 0) return BackgroundTrial(child, std::move(reply));
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  ExitWith(RunTrial(arguments, inherited, audience), reply);
}

absl::StatusOr<Trial> BackgroundTrial::Await() const {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child_, &status, 0));
  return TrialIn(reply_, WIFEXITED(status) ? WEXITSTATUS(status) : 0);
}

}  // namespace fauxband::cli
