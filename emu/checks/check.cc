#include "emu/checks/check.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace fauxband::emu {
namespace {

constexpr std::array<const char*, Checks().size()> kNames = {"buffer-changed",
                                                             "early-deregister",
                                                             "cq-size",
                                                             "unsignalled",
                                                             "sleep-unarmed",
                                                             "sleep-non-empty",
                                                             "unacked-events",
                                                             "rnr",
                                                             "late-listen",
                                                             "private-data",
                                                             "leak"};

}  // namespace

const char* NameOf(Check check) { return kNames[IndexOf(check)]; }

std::string NamesOf(Checks checks) {
  std::string names;
  for (size_t index = 0; index < checks.size(); ++index) {
    if (checks[index]) absl::StrAppend(&names, names.empty() ? "" : ", ", kNames[index]);
  }
  return names;
}

absl::StatusOr<Checks> ParseChecks(absl::string_view list) {
  const Checks all = ~Checks();
  Checks checks = absl::StartsWith(absl::StripAsciiWhitespace(list), "-") ? all : Checks();
  for (const absl::string_view item : absl::StrSplit(list, ',')) {
    absl::string_view word = absl::StripAsciiWhitespace(item);
    const bool turns_off = absl::ConsumePrefix(&word, "-");
    const std::string name = absl::AsciiStrToLower(word);
    const auto* const known = std::find(kNames.begin(), kNames.end(), name);
    if (known == kNames.end() && name != "all") {
      return ErrnoError(EINVAL, "no check is named \"%s\"; there are: all, %s",
                        absl::CHexEscape(word), NamesOf(all));
    }
    const Checks named = name == "all" ? all : Checks().set(known - kNames.begin());
    checks = turns_off ? checks & ~named : checks | named;
  }
  return checks;
}

}  // namespace fauxband::emu
