#include "base/explain.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/environment.h"
#include "base/guest_scope.h"
#include "base/os.h"
#include "base/record.h"
#include "base/text.h"

namespace fauxband {
namespace {

enum class Numbers : bool { kIgnored, kIncluded };

// FNV-1a, and never 0. A number is a word that starts with a digit.
uint64_t Hash(absl::string_view text, Numbers numbers) {
  uint64_t hash = 0xcbf29ce484222325;
  bool in_word = false;
  bool in_number = false;
  for (const char c : text) {
    const bool is_word = absl::ascii_isalnum(c) || c == '_';
    in_number = is_word && (in_word ? in_number : absl::ascii_isdigit(c));
    in_word = is_word;
    if (in_number && numbers == Numbers::kIgnored) continue;
    hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  }
  return hash | 1;
}

enum class Claim : uint8_t { kNew, kKnown, kTaken };

Claim TryToClaim(std::atomic<uint64_t>& place, uint64_t hash) {
  uint64_t holder = 0;
  if (place.compare_exchange_strong(holder, hash)) return Claim::kNew;
  return holder == hash ? Claim::kKnown : Claim::kTaken;
}

bool IsMilestone(uint64_t count) {
  while (count > 10 && count % 10 == 0) count /= 10;
  return count == 10;
}

constexpr const char* kProbePayload = "fauxband/probe";

absl::StatusOr<ExplainMode> ParseExplainMode(const std::string& text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "always") return ExplainMode::kAlways;
  if (word == "on-failure") return ExplainMode::kOnFailure;
  if (word == "never") return ExplainMode::kNever;
  return ErrnoError(EINVAL, "expected always, on-failure or never, not \"%s\"",
                    absl::CHexEscape(text));
}

// Outside a run, the exit status is all that tells of a failure.
void ReportIfExitFails(const std::string& line) {
  constexpr size_t kMostLines = 200;
  static constinit std::array<std::atomic<const std::string*>, kMostLines> lines = {};
  static constinit std::atomic<size_t> count = 0;
  static constinit std::atomic<pid_t> process = 0;
  const auto report = [](int status, void* /*unused*/) {
    if (status == 0 || process != getpid()) return;
    for (const std::string* kept : lines) {
      if (kept != nullptr) Report(*kept);
    }
  };
  if (process.exchange(getpid()) == 0) on_exit(report, nullptr);
  if (const size_t index = count++; index < kMostLines) lines[index] = new std::string(line);
}

void DeliverRecord(const Record& record, ExplainMode mode, const std::string& run_folder) {
  const bool is_recorded = AppendRecord(run_folder, record);
  if (mode == ExplainMode::kAlways && record.kind == Record::Kind::kExplanation)
    return Report(record.message);
  if (!is_recorded) ReportIfExitFails(record.message);
}

void ExplainAs(Record::Kind kind, absl::string_view message) {
  static constinit FoldingReporter reporter;
  const GuestScope guest;
  const ExplainMode mode = ExplainModeFrom(FromProcessEnvironment).value_or(ExplainMode::kAlways);
  if (mode == ExplainMode::kNever) return;
  const std::optional<std::string> line = reporter.Fold(message);
  if (!line.has_value()) return;
  Record record = {.kind = kind, .message = *line};
  const std::string run_folder = Variable(kRunFolderVariable);
  if (!run_folder.empty()) record.stacks = {{"called at", ProgramPartOf(Unwind())}};
  DeliverRecord(record, mode, run_folder);
}

}  // namespace

absl::StatusOr<ExplainMode> ExplainModeFrom(const SettingSource& source) {
  ExplainMode mode = ExplainMode::kAlways;
  bool is_quiet = false;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kExplainVariable, ParseExplainMode, mode));
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kQuietVariable, ParseSwitch, is_quiet));
  return is_quiet ? ExplainMode::kNever : mode;
}

uint64_t ShapeOf(absl::string_view message) { return Hash(message, Numbers::kIgnored); }

void FoldingReporter::Report(absl::string_view message) {
  if (const std::optional<std::string> line = Fold(message)) fauxband::Report(*line);
}

std::optional<std::string> FoldingReporter::Fold(absl::string_view message) {
  const uint64_t shape = ShapeOf(message);
  const auto family = std::ranges::find_if(
      families_, [shape](Family& f) { return TryToClaim(f.shape, shape) != Claim::kTaken; });
  if (family == families_.end()) return std::string(message);

  if (const uint64_t count = ++family->count; IsMilestone(count)) {
    return absl::StrCat(message, " [", count, " like this so far]");
  }
  const uint64_t variant = Hash(message, Numbers::kIncluded);
  for (std::atomic<uint64_t>& place : family->shown) {
    const Claim claim = TryToClaim(place, variant);
    if (claim == Claim::kNew) return std::string(message);
    if (claim == Claim::kKnown) break;
  }
  return std::nullopt;
}

void DeliverExplanation(const std::string& explanation, ExplainMode mode,
                        const std::string& run_folder) {
  if (mode != ExplainMode::kNever)
    DeliverRecord({.kind = Record::Kind::kExplanation, .message = explanation}, mode, run_folder);
}

void Explain(absl::string_view message) { ExplainAs(Record::Kind::kExplanation, message); }

void ExplainIfRunFails(absl::string_view message) { ExplainAs(Record::Kind::kQuestion, message); }

absl::Status AsAnswerToProbe(absl::Status refusal) {
  refusal.SetPayload(kProbePayload, absl::Cord());
  return refusal;
}

bool MayAnswerProbe(const absl::Status& refusal) {
  return ErrnoOf(refusal) == EOPNOTSUPP || refusal.GetPayload(kProbePayload).has_value();
}

}  // namespace fauxband
