#include "emu/profile/toml_file.h"

#include <algorithm>
#include <optional>
#include <string_view>

namespace fauxband::emu {
namespace {

// Of brackets within each other, and of the parts of one key. No valid file has more than five.
constexpr int kMaxNesting = 8;

// The index after the string that starts at `start`.
size_t SkipString(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string end(text.substr(start).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  size_t index = start + end.size();
  while (index < text.size() && !text.substr(index).starts_with(end)) {
    index += quote == '"' && text[index] == '\\' ? 2 : 1;
  }
  // A long string may end in quotes of its own.
  return end.size() == 1 ? index + 1 : text.find_first_not_of(quote, index);
}

// toml++ recurses once for each level, and would overflow the stack.
std::optional<size_t> FindTooDeep(std::string_view text) {
  int brackets = 0;
  int dots = 0;
  for (size_t index = 0; index < text.size();) {
    const char c = text[index];
    if (c == '[' || c == '{') ++brackets;
    if (c == ']' || c == '}') --brackets;
    if (c == '.') ++dots;
    if (c == '=' || c == ',' || c == '\n') dots = 0;
    if (brackets > kMaxNesting || dots >= kMaxNesting) return index;
    if (c == '#') {
      index = text.find('\n', index);
    } else {
      index = c == '"' || c == '\'' ? SkipString(text, index) : index + 1;
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<toml::table> ParseToml(const std::string& text, const std::string& path) {
  if (const std::optional<size_t> index = FindTooDeep(text)) {
    return ErrnoError(EINVAL, "%s:%d: keys, tables or arrays nest deeper than the limit of %d",
                      path, 1 + std::ranges::count(std::string_view(text).substr(0, *index), '\n'),
                      kMaxNesting);
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return ErrnoError(EINVAL, "%s:%d: not valid TOML: %s", path, error.source().begin.line,
                      error.what());
  }
}

}  // namespace fauxband::emu
