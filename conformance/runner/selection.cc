#include "conformance/runner/selection.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace fauxband::conformance {
namespace {

bool Globs(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
}

// A case's name without a variant matches all of its variants.
bool NamesCase(const std::string& pattern, const Case& c) {
  return Globs(pattern, c.name) || Globs(pattern, c.name.substr(0, c.name.find('/')));
}

bool Selects(const std::string& pattern, const Case& c) {
  return NamesCase(pattern, c) || Globs(pattern, c.name.substr(0, c.name.find('.'))) ||
         std::ranges::any_of(c.rules, [&](const std::string& id) { return Globs(pattern, id); });
}

absl::Status AddExpectation(absl::string_view line, const std::vector<Case>& cases,
                            Expectations& expectations) {
  const size_t end = std::min(line.find_first_of(": \t"), line.size());
  const std::string pattern(line.substr(0, end));
  const absl::string_view reason = absl::StripAsciiWhitespace(
      absl::StripPrefix(absl::StripLeadingAsciiWhitespace(line.substr(end)), ":"));
  bool found = false;
  for (const Case& c : cases) {
    if (!NamesCase(pattern, c)) continue;
    found = true;
    if (reason.empty() || reason.front() == '#') {
      return ErrnoError(EINVAL, "%s has no reason; write \"%s: why it fails\"", pattern, pattern);
    }
    if (!expectations.emplace(c.name, reason).second) {
      return ErrnoError(EINVAL, "%s is already listed", c.name);
    }
  }
  if (!found) return ErrnoError(EINVAL, "no case is named \"%s\"; --list shows them", pattern);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Case>> SelectCases(const std::vector<Case>& cases,
                                              const std::vector<std::string>& patterns) {
  std::vector<std::string> wanted;
  std::vector<std::string> unwanted;
  for (const std::string& written : patterns) {
    absl::string_view text = absl::StripAsciiWhitespace(written);
    std::vector<std::string>& list = absl::ConsumePrefix(&text, "-") ? unwanted : wanted;
    const std::string& pattern = list.emplace_back(text);
    if (std::ranges::none_of(cases, [&](const Case& c) { return Selects(pattern, c); })) {
      return ErrnoError(EINVAL, "--filter: \"%s\" matches no case or rule; --list shows them",
                        pattern);
    }
  }
  std::vector<Case> selected;
  for (const Case& c : cases) {
    const auto selects = [&](const std::string& pattern) { return Selects(pattern, c); };
    if ((wanted.empty() || std::ranges::any_of(wanted, selects)) &&
        std::ranges::none_of(unwanted, selects)) {
      selected.push_back(c);
    }
  }
  if (selected.empty()) return ErrnoError(EINVAL, "--filter leaves no case to run");
  return selected;
}

absl::StatusOr<Expectations> ParseExpectations(absl::string_view text, const std::string& path,
                                               const std::vector<Case>& cases) {
  FAUX_RETURN_IF_ERROR(CheckIsText(text, path));
  constexpr size_t kMaxErrors = 20;
  Expectations expectations;
  std::vector<std::string> errors;
  int number = 0;
  for (absl::string_view line : SplitLines(text)) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#') continue;
    const absl::Status status = AddExpectation(line, cases, expectations);
    if (!status.ok()) errors.push_back(absl::StrCat(path, ":", number, ": ", status.message()));
    if (errors.size() == kMaxErrors) break;
  }
  if (!errors.empty()) return MakeErrnoError(EINVAL, absl::StrJoin(errors, "\n"));
  return expectations;
}

}  // namespace fauxband::conformance
