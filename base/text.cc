#include "base/text.h"

#include <charconv>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace fauxband {

absl::Status CheckIsText(absl::string_view content, const std::string& path) {
  if (!absl::StrContains(content, '\0')) return absl::OkStatus();
  return ErrnoError(EINVAL, "%s: the file holds NUL bytes; save it as UTF-8 text, not UTF-16",
                    path);
}

std::vector<std::string> SplitLines(absl::string_view text) {
  const std::string plain = absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}});
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(plain, '\n')) {
    lines.emplace_back(absl::StripPrefix(line, "\xef\xbb\xbf"));
  }
  return lines;
}

std::optional<uint64_t> ParseDecimalOrHex(absl::string_view text) {
  uint64_t number = 0;
  if (!absl::ConsumePrefix(&text, "0x"))
    return absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, 16);
  return stop == end && error == std::errc() ? std::optional(number) : std::nullopt;
}

absl::StatusOr<bool> ParseSwitch(const std::string& text) {
  bool on = false;
  if (absl::SimpleAtob(text, &on)) return on;
  return ErrnoError(EINVAL, "expected 0 or 1, not \"%s\"", absl::CHexEscape(text));
}

}  // namespace fauxband
