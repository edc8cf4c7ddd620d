#include "base/status.h"

#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace fauxband {
namespace {

constexpr absl::string_view kErrnoPayload = "fauxband/errno";

// The start of the UTF-8 character that has the byte at `index`.
size_t CharacterStart(absl::string_view text, size_t index) {
  const size_t least = index - 3;
  while (index > least && (text[index] & 0xc0) == 0x80) --index;
  return index;
}

}  // namespace

std::string Abridged(absl::string_view message) {
  constexpr size_t kLongestLine = 1000;
  constexpr size_t kKeptAtEachEnd = 300;
  return absl::StrJoin(absl::StrSplit(message, '\n'), "\n",
                       [](std::string* out, absl::string_view line) {
                         if (line.size() <= kLongestLine) return absl::StrAppend(out, line);
                         const size_t from = CharacterStart(line, kKeptAtEachEnd);
                         const size_t to = CharacterStart(line, line.size() - kKeptAtEachEnd);
                         absl::StrAppend(out, line.substr(0, from), "[", to - from,
                                         " bytes left out]", line.substr(to));
                       });
}

absl::Status MakeErrnoError(int error, const std::string& reason) {
  // A library that fails without setting errno has still failed.
  if (error == 0) error = EIO;
  absl::Status status(absl::ErrnoToStatusCode(error), Abridged(reason));
  status.SetPayload(kErrnoPayload, absl::Cord(absl::StrCat(error)));
  return status;
}

absl::Status LastSystemError(absl::string_view what) {
  const int error = errno;
  return ErrnoError(error, "%s: %s", what, std::generic_category().message(error));
}

int ErrnoOf(const absl::Status& status) {
  if (status.ok()) return 0;
  const auto payload = status.GetPayload(kErrnoPayload);
  int error = 0;
  return payload.has_value() && absl::SimpleAtoi(std::string(*payload), &error) ? error : EINVAL;
}

}  // namespace fauxband
