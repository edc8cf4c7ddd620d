#include "cli/report/suppressions.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/os.h"
#include "base/report/escape.h"
#include "base/text.h"

namespace fauxband::cli {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;

// Only * and ? are special.
bool MatchesPattern(const std::string& pattern, const std::string& name) {
  const std::string escaped = absl::StrReplaceAll(pattern, {{"\\", "\\\\"}, {"[", "\\["}});
  return fnmatch(escaped.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

std::string BinaryNameOf(const SourceFrame& frame) {
  return std::filesystem::path(frame.binary).filename();
}

// libucp for libucp.so.0.
std::string WithoutVersion(const std::string& library) {
  return library.substr(0, library.find(".so"));
}

bool IsInLibrary(const SourceFrame& frame, const std::string& pattern) {
  const std::string name = BinaryNameOf(frame);
  return MatchesPattern(pattern, name) || MatchesPattern(pattern + ".*", name);
}

bool IsInFunction(const SourceFrame& frame, const std::string& pattern) {
  return !frame.function.empty() && (MatchesPattern(pattern, frame.function) ||
                                     MatchesPattern("*::" + pattern, frame.function));
}

absl::Status SetCheck(const std::string& name, Suppression& entry) {
  if (name == "*" || absl::EqualsIgnoreCase(name, "all")) return absl::OkStatus();
  entry.check = emu::FindCheck(name);
  if (entry.check.has_value()) return absl::OkStatus();
  return ErrnoError(EINVAL, "no check is named \"%s\"; there are: all, %s", Printable(name),
                    emu::NamesOf(~emu::Checks()));
}

// Takes a word, or what stands between double quotes, off the front of `rest`.
absl::StatusOr<std::string> TakeValue(absl::string_view& rest) {
  const bool is_quoted = absl::ConsumePrefix(&rest, "\"");
  const size_t end = rest.find_first_of(is_quoted ? "\"" : " \t#");
  if (is_quoted && end == absl::string_view::npos)
    return ErrnoError(EINVAL, "a quote is not closed");
  std::string value(rest.substr(0, end));
  rest.remove_prefix(value.size() + (is_quoted ? 1 : 0));
  return value;
}

// Nothing for a blank line or a comment.
absl::StatusOr<std::optional<Suppression>> ParseLine(absl::string_view rest) {
  std::map<std::string, std::string> values;
  while (!(rest = absl::StripAsciiWhitespace(rest)).empty() && !absl::StartsWith(rest, "#")) {
    const size_t end = rest.find_first_of("= \t#");
    const bool has_key = end != absl::string_view::npos && rest[end] == '=';
    if (!has_key && !values.empty()) {
      return ErrnoError(EINVAL,
                        "expected KEY=VALUE, not \"%s\"; a value with spaces needs double quotes",
                        Printable(rest.substr(0, end)));
    }
    const std::string key = has_key ? absl::AsciiStrToLower(rest.substr(0, end)) : "check";
    if (key != "check" && key != "program" && key != "library" && key != "function" &&
        key != "reason") {
      return ErrnoError(EINVAL,
                        "unknown key \"%s\"; there are: check, program, library, function, reason",
                        Printable(key));
    }
    if (has_key) rest.remove_prefix(end + 1);
    FAUX_ASSIGN_OR_RETURN(const std::string value, TakeValue(rest));
    if (value.empty()) return ErrnoError(EINVAL, "%s has no value", key);
    if (!values.emplace(key, value).second) return ErrnoError(EINVAL, "%s is given twice", key);
  }
  if (values.empty()) return std::nullopt;
  if (values.size() == 1 && values.contains("reason"))
    return ErrnoError(EINVAL, "it names no check, program, library or function");
  values.emplace("check", "all");
  values.emplace("reason", absl::StripAsciiWhitespace(absl::StripPrefix(rest, "#")));
  Suppression entry = {.program = values["program"],
                       .library = values["library"],
                       .function = values["function"],
                       .reason = Printable(values["reason"])};
  FAUX_RETURN_IF_ERROR(SetCheck(values["check"], entry));
  return entry;
}

std::string AsValue(std::string name) {
  std::ranges::replace(name, '"', '?');
  return name.find_first_of(" \t#") == std::string::npos ? name : absl::StrCat("\"", name, "\"");
}

}  // namespace

bool Suppression::Matches(const Notice& finding) const {
  const auto some_frame = [&finding](auto is_in, const std::string& pattern) {
    return pattern.empty() || std::ranges::any_of(finding.stacks, [&](const SourceStack& stack) {
             return std::ranges::any_of(
                 stack.frames, [&](const SourceFrame& frame) { return is_in(frame, pattern); });
           });
  };
  return (!check.has_value() || finding.check == emu::NameOf(*check)) &&
         (program.empty() || MatchesPattern(program, finding.program)) &&
         some_frame(IsInLibrary, library) && some_frame(IsInFunction, function);
}

absl::StatusOr<std::vector<Suppression>> ParseSuppressions(const std::string& text,
                                                           const std::string& path) {
  FAUX_RETURN_IF_ERROR(CheckIsText(text, path));
  std::vector<Suppression> entries;
  int number = 0;
  for (const std::string& line : SplitLines(text)) {
    const std::string place = absl::StrCat(Printable(path), ":", ++number);
    absl::StatusOr<std::optional<Suppression>> entry = ParseLine(line);
    if (!entry.ok()) return ErrnoError(EINVAL, "%s: %s", place, entry.status().message());
    if (entry->has_value()) entries.emplace_back(**std::move(entry)).place = place;
  }
  return entries;
}

absl::StatusOr<Suppressions> Suppressions::Load(const std::vector<std::string>& paths) {
  Suppressions all;
  for (const std::string& path : paths) {
    FAUX_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, kMaxFileSize));
    FAUX_ASSIGN_OR_RETURN(const std::vector<Suppression> entries, ParseSuppressions(text, path));
    all.entries_.insert(all.entries_.end(), entries.begin(), entries.end());
  }
  all.has_matched_.resize(all.entries_.size());
  return all;
}

const Suppression* Suppressions::Find(const Notice& finding) const {
  const auto entry = std::ranges::find_if(
      entries_, [&finding](const Suppression& each) { return each.Matches(finding); });
  return entry != entries_.end() ? &*entry : nullptr;
}

void Suppressions::NoteUse(const std::vector<Notice>& accepted) {
  for (size_t index = 0; index < entries_.size(); ++index) {
    const auto matches = [&](const Notice& finding) { return entries_[index].Matches(finding); };
    if (std::ranges::any_of(accepted, matches)) has_matched_[index] = true;
  }
}

std::vector<std::string> Suppressions::Warnings() const {
  std::vector<std::string> warnings;
  for (size_t index = 0; index < entries_.size(); ++index) {
    const Suppression& entry = entries_[index];
    if (!has_matched_[index]) {
      warnings.push_back(entry.place + ": this suppression matched nothing");
    } else if (entry.reason.empty()) {
      warnings.push_back(entry.place + ": this suppression gives no reason; add one after a #");
    }
  }
  return warnings;
}

std::string SuppressionFor(const Notice& finding) {
  if (!finding.stacks.empty() && !finding.stacks[0].frames.empty()) {
    const SourceFrame& frame = finding.stacks[0].frames[0];
    if (!frame.function.empty())
      return absl::StrCat(finding.check, " function=", AsValue(frame.function));
    if (const std::string name = BinaryNameOf(frame); name != WithoutVersion(name))
      return absl::StrCat(finding.check, " library=", AsValue(WithoutVersion(name)));
  }
  return finding.program.empty()
             ? finding.check
             : absl::StrCat(finding.check, " program=", AsValue(finding.program));
}

}  // namespace fauxband::cli
