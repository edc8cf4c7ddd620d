#include "emu/checks/check.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace fauxband::emu {
namespace {

constexpr std::array<const char*, Checks().size()> kNames = {
    "buffer-changed",    "early-deregister", "cq-size",        "unsignalled",
    "sleep-unarmed",     "sleep-non-empty",  "unacked-events", "rnr",
    "late-listen",       "private-data",     "leak",           "target-changed",
    "overlap",           "early-destroy",    "early-free",     "stale-region",
    "use-after-destroy", "read-depth",       "surplus-ack",    "empty-segment",
};

}  // namespace

const char* NameOf(Check check) { return kNames[IndexOf(check)]; }

std::string NamesOf(Checks checks) {
  std::string names;
  for (size_t index = 0; index < checks.size(); ++index) {
    if (checks[index]) absl::StrAppend(&names, names.empty() ? "" : ", ", kNames[index]);
  }
  return names;
}

std::optional<Check> FindCheck(absl::string_view name) {
  const auto* const known = std::ranges::find(kNames, absl::AsciiStrToLower(name));
  if (known == kNames.end()) return std::nullopt;
  return static_cast<Check>(known - kNames.begin());
}

absl::StatusOr<Checks> ParseChecks(absl::string_view list) {
  const Checks all = ~Checks();
  Checks checks = absl::StartsWith(absl::StripAsciiWhitespace(list), "-") ? all : Checks();
  for (const absl::string_view item : absl::StrSplit(list, ',')) {
    absl::string_view word = absl::StripAsciiWhitespace(item);
    const bool turns_off = absl::ConsumePrefix(&word, "-");
    const std::optional<Check> known = FindCheck(word);
    if (!known.has_value() && !absl::EqualsIgnoreCase(word, "all")) {
      return ErrnoError(EINVAL, "no check is named \"%s\"; there are: all, %s",
                        absl::CHexEscape(word), NamesOf(all));
    }
    const Checks named = known.has_value() ? Checks().set(IndexOf(*known)) : all;
    checks = turns_off ? checks & ~named : checks | named;
  }
  return checks;
}

}  // namespace fauxband::emu
