#include "cli/explore/exploration.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "base/system_names.h"
#include "cli/output.h"
#include "cli/report_options.h"
#include "cli/supervisor.h"

namespace fauxband::cli {
namespace {

constexpr size_t kMostRunsReported = 100;
// Enough to get past a program's helpers, and few enough to take its callers for one.
constexpr size_t kFramesCompared = 3;

std::optional<int> SignalNamed(const std::string& word) {
  const std::string name = absl::AsciiStrToUpper(word);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (SignalName(signal) == name || SignalName(signal) == "SIG" + name) return signal;
  }
  return std::nullopt;
}

std::string PlaceOf(const Notice& notice) {
  std::string place = notice.program;
  if (notice.stacks.empty()) return place;
  const std::vector<SourceFrame>& frames = notice.stacks[0].frames;
  for (size_t index = 0; index < std::min(frames.size(), kFramesCompared); ++index) {
    const SourceFrame& frame = frames[index];
    // A compiler may make several copies of one line.
    absl::StrAppend(&place, " ",
                    frame.line > 0 ? absl::StrCat(frame.file, ":", frame.line)
                                   : absl::StrCat(frame.binary, "+", frame.offset));
  }
  return place;
}

}  // namespace

absl::StatusOr<AcceptedExits> AcceptedExits::Parse(const std::string& list) {
  AcceptedExits accepted;
  for (const absl::string_view item : absl::StrSplit(list, absl::ByAnyChar(",\n"))) {
    const std::string word(absl::StripAsciiWhitespace(item));
    if (int status = 0; absl::SimpleAtoi(word, &status) && status >= 0 && status <= UINT8_MAX) {
      accepted.statuses.insert(status);
    } else if (const std::optional<int> signal = SignalNamed(word)) {
      accepted.signals.insert(*signal);
    } else {
      return ErrnoError(EINVAL,
                        "--accept-exit: expected a status from 0 to 255 or a signal such as "
                        "SIGABRT, not \"%s\"",
                        absl::CHexEscape(word));
    }
  }
  return accepted;
}

// A script tells of its child's signal with a status above 128.
bool AcceptedExits::Has(const Outcome& outcome) const {
  return !outcome.timed_out &&
         ((outcome.signal == 0 && statuses.contains(outcome.command_status)) ||
          signals.contains(outcome.command_status - kKilledBySignal));
}

Exploration::Exploration(Setting setting, Suppressions suppressions, ExplorationReport& report)
    : setting_(std::move(setting)),
      suppressions_(std::move(suppressions)),
      report_(report),
      is_on_terminal_(isatty(STDERR_FILENO) != 0) {
  for (const emu::Rule& rule : setting_.emulator.faults)
    report_.rules.push_back({Printable(rule.text)});
}

absl::StatusOr<Trial> Exploration::Try(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(Trial trial, RunTrial(arguments, setting_.environment, setting_.audience));
  Count(trial);
  return trial;
}

absl::StatusOr<Trial> Exploration::TryWithoutFaults(Arguments arguments) {
  Environment environment = setting_.environment;
  environment.Unset(emu::kFaultVariable);
  environment.Unset(emu::kFaultsVariable);
  arguments.Remove("fault");
  arguments.Remove("faults");
  FAUX_ASSIGN_OR_RETURN(Trial trial, RunTrial(arguments, environment, setting_.audience));
  Count(trial);
  return trial;
}

// --strict and the suppressions are about all trials together, since a rule need not fire in each,
// nor a finding show.
void Exploration::Count(const Trial& trial) {
  const RunReport& run = trial.report;
  has_completed_request_ |= run.requests + run.receives > 0 || run.has_served;
  suppressions_.NoteUse(run.accepted);
  for (RuleFirings& total : report_.rules) {
    const auto own = std::ranges::find(run.rules, total.rule, &RuleFirings::rule);
    if (own != run.rules.end()) total.fired += own->fired;
  }
}

bool Exploration::HasCommandFailed(const Trial& trial) const {
  return !setting_.accepted.Has(trial.outcome);
}

std::vector<Notice> Exploration::FindingsOf(const Trial& trial) const {
  std::vector<Notice> findings = trial.report.findings;
  std::erase_if(findings, [&](const Notice& finding) {
    return HasCommandFailed(trial) &&
           (finding.check == "leak" || finding.check == "unacked-events");
  });
  return findings;
}

std::vector<std::string> Exploration::SymptomsOf(const Trial& trial) const {
  std::vector<std::string> symptoms;
  symptoms.reserve(trial.report.findings.size() + 1);
  for (const Notice& finding : FindingsOf(trial))
    symptoms.push_back(absl::StrCat(finding.check, " ", PlaceOf(finding)));
  if (!HasCommandFailed(trial)) return symptoms;
  // What the other processes do once one has failed makes no difference.
  const std::vector<Notice>& threads = trial.report.threads;
  if (trial.outcome.has_mishap) {
    const std::string& message = threads[0].message;
    symptoms.push_back(PlaceOf(threads[0]) + message.substr(message.rfind(' ')));
    return symptoms;
  }
  // A thread that still runs is at a different place each time.
  std::set<std::string> places;
  for (const Notice& thread : threads) {
    if (trial.outcome.is_deadlock) places.insert(PlaceOf(thread));
  }
  symptoms.push_back(absl::StrCat(DescribeCommandEnd(trial.outcome), absl::StrJoin(places, "; ")));
  return symptoms;
}

void Exploration::ShowProgress(const std::string& text) {
  if (is_on_terminal_) {
    absl::FPrintF(stderr, "\r\033[K%s", text);
  } else if (MonotonicNow() >= next_line_) {
    Report(text);
    next_line_ = MonotonicNow() + std::chrono::seconds(5);
  }
}

void Exploration::EraseProgress() const {
  if (is_on_terminal_) absl::FPrintF(stderr, "\r\033[K");
}

void Exploration::Say(const std::string& text) const {
  EraseProgress();
  Report(text);
}

void Exploration::Note(const std::string& name, const std::string& ending,
                       const Arguments& arguments, const Trial& trial, const std::string& more) {
  ++found_;
  EraseProgress();
  Print(absl::StrFormat("%s: %s\n%s%s  %s\n", name, ending, trial.Details(), more,
                        CommandLine("run", arguments)));
  Annotate(trial.report.findings);
  if (report_.failed_runs.size() == kMostRunsReported) return;
  RunReport& run = report_.failed_runs.emplace_back(trial.report);
  run.name = name;
  run.ending = ending;
}

int Exploration::Conclude(const std::string& summary) {
  EraseProgress();
  for (const std::string& warning : suppressions_.Warnings()) Say("warning: " + warning);
  if (setting_.is_strict) report_.objections = Objections(has_completed_request_, report_.rules);
  for (const std::string& objection : report_.objections) Print("strict: " + objection + "\n");
  report_.summary = absl::StrFormat("%s, %d finding%s", summary, found_, found_ == 1 ? "" : "s");
  const int status = Print(report_.summary + "\n");
  return status == 0 && !report_.ok() ? 1 : status;
}

absl::Status FailsAnyway(const std::string& how, const Trial& trial) {
  const int status = trial.outcome.command_status;
  const bool is_missing =
      (status == kNotFound || status == kCannotRun) && trial.outcome.processes == 0;
  std::string details = trial.Details();
  if (!details.empty()) details = "\n" + details.substr(0, details.size() - 1);
  if (is_missing)
    return ErrnoError(ENOENT, "the command could not be run: %s%s", trial.report.ending, details);
  return ErrnoError(EINVAL, "the command must work with %s, but: %s%s", how, trial.report.ending,
                    details);
}

}  // namespace fauxband::cli
