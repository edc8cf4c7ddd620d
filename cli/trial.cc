#include "cli/trial.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/child_process.h"
#include "base/file.h"
#include "cli/descendants.h"
#include "cli/output.h"
#include "emu/checks/exit_status.h"

namespace fauxband::cli {
namespace {

constexpr size_t kLinesShown = 8;

// In the child. Replies with the bytes of the Outcome, or else with the error and kExitTrouble.
void LaunchAndReply(const Arguments& arguments, const Environment& inherited, int reply_fd) {
  AdoptOrphans();
  const absl::StatusOr<Outcome> outcome = Launch(arguments, inherited);
  if (!outcome.ok()) {
    WriteAll(reply_fd, outcome.status().message());
    _exit(kExitTrouble);
  }
  EndDescendants();
  WriteAll(reply_fd, {reinterpret_cast<const char*>(&*outcome), sizeof *outcome});
}

std::string LastLines(const std::string& output) {
  const std::vector<std::string> lines = absl::StrSplit(output, '\n', absl::SkipWhitespace());
  std::string text;
  for (std::string line : std::span(lines).last(std::min(lines.size(), kLinesShown))) {
    std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
    absl::StrAppend(&text, "  | ", line.substr(0, 300), "\n");
  }
  return text;
}

std::string SignalName(int signal) {
  // Real-time signals have no names.
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? absl::StrCat("SIG", name) : absl::StrCat("signal ", signal);
}

std::string Quoted(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=:,./@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

}  // namespace

Ending Trial::ending() const {
  if (outcome.timed_out) return Ending::kHang;
  if (outcome.status == 0) return Ending::kSuccess;
  if (outcome.status == emu::kExitFindings) return Ending::kCheckFailed;
  return outcome.signal() ? Ending::kCrash : Ending::kError;
}

std::string Trial::Describe() const {
  switch (ending()) {
    case Ending::kHang:
      return "hang";
    case Ending::kCheckFailed:
      return has_leak ? "leak" : "a check failed";
    case Ending::kCrash:
      return absl::StrCat("crash (", SignalName(*outcome.signal()), ")");
    default:
      return absl::StrFormat("exit status %d", outcome.status);
  }
}

absl::StatusOr<Trial> RunTrial(const Arguments& arguments, const Environment& inherited) {
  const auto body = [&](int reply_fd) { LaunchAndReply(arguments, inherited, reply_fd); };
  FAUX_ASSIGN_OR_RETURN(const ChildResult child, RunInChild(body, {.keeps_end_of_output = true,
                                                                   .ends_its_descendants = true}));
  if (child.exit_status == kExitTrouble) return ErrnoError(EINVAL, "%s", child.reply);
  if (child.reply.size() != sizeof(Outcome)) {
    return ErrnoError(ECHILD, "the process that supervised the command ended early");
  }
  Trial trial = {.last_lines = LastLines(child.output),
                 .has_leak = absl::StrContains(child.output, "fauxband: check leak: ")};
  std::memcpy(&trial.outcome, child.reply.data(), sizeof trial.outcome);
  return trial;
}

std::string CommandLine(const Arguments& arguments) {
  std::string line = absl::StrCat(Quoted(program_invocation_name), " run");
  for (const std::string& word : arguments.OptionWords()) absl::StrAppend(&line, " ", Quoted(word));
  line += " --";
  for (const std::string& word : arguments.operands()) absl::StrAppend(&line, " ", Quoted(word));
  return line;
}

}  // namespace fauxband::cli
