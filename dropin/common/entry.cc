#include "dropin/common/entry.h"

#include "absl/strings/str_cat.h"
#include "base/explain.h"

namespace fauxband::dropin {

int Refuse(const char* call, const absl::Status& status) {
  const int error = ErrnoOf(status);
  // No event yet, a signal and an empty table entry are answers, which correct programs get.
  if (error != EAGAIN && error != EINTR && error != ENODATA) {
    const auto explain = MayAnswerProbe(status) ? ExplainIfRunFails : Explain;
    explain(absl::StrCat(call, ": ", status.message()));
  }
  return errno = error;
}

absl::Status Lacks(const char* feature) {
  return ErrnoError(EOPNOTSUPP, "the emulated adapter has no %s", feature);
}

}  // namespace fauxband::dropin
