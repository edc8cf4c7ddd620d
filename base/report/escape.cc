#include "base/report/escape.h"

#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace fauxband {
namespace {

bool IsPrintable(uint32_t code) {
  const auto within = [code](uint32_t first, uint32_t last) {
    return first <= code && code <= last;
  };
  const bool control = code < 0x20 || within(0x7F, 0x9F);
  const bool changes_layout = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  const bool no_character = within(0xD800, 0xDFFF) || within(0xFFFE, 0xFFFF) || code > 0x10FFFF;
  return !control && !changes_layout && !no_character;
}

// The size of the printable character at the start of `text`, or 0.
size_t PrintableSize(absl::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  const auto size = static_cast<size_t>(std::countl_one(first));
  if (size == 0) return IsPrintable(first) ? 1 : 0;
  if (size == 1 || size > 4 || size > text.size()) return 0;
  uint32_t code = first & (0x7FU >> size);
  for (const char byte : text.substr(1, size - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<uint32_t, 5> kLeastForSize = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kLeastForSize[size] && IsPrintable(code) ? size : 0;
}

std::string Escape(absl::string_view text, absl::string_view also_kept) {
  std::string escaped;
  while (!text.empty()) {
    const size_t size = absl::StrContains(also_kept, text[0]) ? 1 : PrintableSize(text);
    if (size == 0) absl::StrAppendFormat(&escaped, "\\x%02x", static_cast<uint8_t>(text[0]));
    escaped.append(text.data(), size);
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return escaped;
}

}  // namespace

std::string Printable(absl::string_view text) { return Escape(text, ""); }

std::string PrintableLines(absl::string_view text) { return Escape(text, "\n\t"); }

std::string Markup(absl::string_view text) {
  return absl::StrReplaceAll(
      PrintableLines(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

}  // namespace fauxband
