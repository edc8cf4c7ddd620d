#include "conformance/runner/finding.h"

#include <initializer_list>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace fauxband::conformance {
namespace {

using Pieces = std::vector<std::string>;

// The pieces of `text` around each of `marks` in turn, or nothing if one is missing.
std::optional<Pieces> Cut(absl::string_view text, std::initializer_list<absl::string_view> marks) {
  Pieces pieces;
  for (const absl::string_view mark : marks) {
    const size_t at = text.find(mark);
    if (at == absl::string_view::npos) return std::nullopt;
    pieces.emplace_back(text.substr(0, at));
    text.remove_prefix(at + mark.size());
  }
  pieces.emplace_back(text);
  return pieces;
}

// GoogleTest puts a case's own message, and any trace, on the lines after the last value.
Finding WithNotesMoved(Finding finding) {
  const size_t end = finding.expected.find('\n');
  if (end == std::string::npos) return finding;
  finding.check += finding.expected.substr(end);
  finding.expected.resize(end);
  return finding;
}

// EXPECT_EQ gives each side as its expression and then, unless it is a literal, its value.
std::optional<Finding> ParseEquality(absl::string_view text) {
  if (!absl::ConsumePrefix(&text, "Expected equality of these values:\n  ")) return std::nullopt;
  constexpr absl::string_view kValue = "\n    Which is: ";
  const std::optional<Pieces> left = Cut(text, {kValue, "\n  "});
  if (!left) return std::nullopt;
  const std::optional<Pieces> right = Cut((*left)[2], {kValue});
  return WithNotesMoved(
      {.check = (*left)[0], .expected = right ? (*right)[1] : (*left)[2], .observed = (*left)[1]});
}

std::optional<Finding> ParseComparison(absl::string_view text) {
  for (const char* relation : {"!=", "<=", ">=", "<", ">"}) {
    const std::string between = absl::StrCat(") ", relation, " (");
    if (const auto pieces = Cut(text, {"Expected: (", between, "), actual: ", " vs "})) {
      return WithNotesMoved({.check = (*pieces)[1],
                             .expected = absl::StrCat(relation, " ", (*pieces)[4]),
                             .observed = (*pieces)[3]});
    }
  }
  return std::nullopt;
}

}  // namespace

std::string FailureMessage(const std::string& check, const std::string& expected,
                           const std::string& observed) {
  return absl::StrCat("Value of: ", check, "\n  Actual: ", observed, "\nExpected: ", expected);
}

Finding ParseFailure(const std::string& message) {
  const absl::string_view text = absl::StripAsciiWhitespace(absl::StripPrefix(message, "Failed\n"));
  if (const auto pieces = Cut(text, {"Value of: ", "\n  Actual: ", "\nExpected: "})) {
    return WithNotesMoved(
        {.check = (*pieces)[1], .expected = (*pieces)[3], .observed = (*pieces)[2]});
  }
  if (std::optional<Finding> finding = ParseEquality(text)) return *finding;
  if (std::optional<Finding> finding = ParseComparison(text)) return *finding;
  return {.check = absl::StrCat(text)};
}

}  // namespace fauxband::conformance
