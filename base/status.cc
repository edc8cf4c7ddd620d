#include "base/status.h"

#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace fauxband {
namespace {

constexpr absl::string_view kErrnoPayload = "fauxband/errno";

}  // namespace

absl::Status MakeErrnoError(int error, const std::string& reason) {
  // A library that fails without setting errno has still failed.
  if (error == 0) error = EIO;
  absl::Status status(absl::ErrnoToStatusCode(error), reason);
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
