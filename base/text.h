// Text that users write, on whatever system and in whatever editor.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband {

// Refuses NUL bytes, which mostly mean UTF-16.
absl::Status CheckIsText(absl::string_view content, const std::string& path);

// Lines end with LF, CR LF or CR. Any of them may start with a byte-order mark, as in files that
// were joined, and loses it.
std::vector<std::string> SplitLines(absl::string_view text);

// A whole number in decimal, or in hexadecimal after "0x".
std::optional<uint64_t> ParseDecimalOrHex(absl::string_view text);

// The value of a variable that is on or off.
absl::StatusOr<bool> ParseSwitch(const std::string& text);

}  // namespace fauxband
