#include "cli/trial.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/os.h"
#include "cli/descendants.h"
#include "cli/emulator_options.h"
#include "emu/checks/exit_status.h"

namespace fauxband::cli {
namespace {

constexpr size_t kLinesShown = 8;
constexpr off_t kBytesRead = 64 * 1024;

[[noreturn]] void BecomeTrial(const Arguments& arguments, int output, int result) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const UniqueFd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const UniqueFd terminal(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  dup2(nothing.get(), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  AdoptOrphans();
  const absl::StatusOr<Outcome> outcome = Launch(arguments);
  if (!outcome.ok()) {
    dup2(terminal.get(), STDERR_FILENO);
    _exit(Fail(outcome.status()));
  }
  EndDescendants();
  _exit(write(result, &*outcome, sizeof *outcome) == sizeof *outcome ? 0 : kExitTrouble);
}

std::string ReadEnd(int file) {
  return ReadPart(file, std::max<off_t>(lseek(file, 0, SEEK_END) - kBytesRead, 0), kBytesRead);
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

absl::StatusOr<Trial> RunTrial(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const UniqueFd output, MemoryFile());
  FAUX_ASSIGN_OR_RETURN(const UniqueFd result, MemoryFile());
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) BecomeTrial(arguments, output.get(), result.get());
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  Trial trial = {};
  if (pread(result.get(), &trial.outcome, sizeof trial.outcome, 0) != sizeof trial.outcome) {
    return ErrnoError(EINVAL, "the command could not be started");
  }
  const std::string text = ReadEnd(output.get());
  trial.last_lines = LastLines(text);
  trial.has_leak = absl::StrContains(text, "fauxband: check leak: ");
  return trial;
}

std::string CommandLine(const Arguments& arguments) {
  std::string line = absl::StrCat(Quoted(program_invocation_name), " run");
  for (const Option& option : kEmulatorOptions) {
    const auto given = arguments.options.find(option.name);
    if (given == arguments.options.end()) continue;
    std::vector<std::string> values = {given->second};
    if (option.is_repeatable) values = absl::StrSplit(given->second, '\n');
    for (const std::string& value : values) {
      absl::StrAppend(&line, " --", option.name);
      if (option.value_name != nullptr) absl::StrAppend(&line, " ", Quoted(value));
    }
  }
  line += " --";
  for (const std::string& word : arguments.operands) absl::StrAppend(&line, " ", Quoted(word));
  return line;
}

}  // namespace fauxband::cli
