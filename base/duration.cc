#include "base/duration.h"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/time/time.h"

namespace fauxband {

absl::StatusOr<Time> ParseDuration(absl::string_view text) {
  absl::Duration duration;
  if (absl::ParseDuration(absl::AsciiStrToLower(text), &duration) &&
      duration >= absl::ZeroDuration() && duration <= absl::Hours(365 * 24)) {
    return absl::ToChronoNanoseconds(duration);
  }
  return ErrnoError(EINVAL, "expected a duration such as 50us, 20ms or 1.5s, not \"%s\"",
                    absl::CHexEscape(text));
}

std::string DurationText(Time duration) { return absl::FormatDuration(absl::FromChrono(duration)); }

}  // namespace fauxband
