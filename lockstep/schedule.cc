#include "lockstep/schedule.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/duration.h"

namespace fauxband::lockstep {
namespace {

bool IsThreadName(absl::string_view name) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, '.');
  return parts[0] == "1" && std::ranges::all_of(parts, [](absl::string_view part) {
           return !part.empty() && part[0] != '0' && std::ranges::all_of(part, absl::ascii_isdigit);
         });
}

absl::StatusOr<Preemption> ParsePreemption(absl::string_view text) {
  using Halves = std::pair<std::string, std::string>;
  const Halves whole = absl::StrSplit(text, absl::MaxSplits('+', 1));
  const Halves place = absl::StrSplit(whole.first, absl::MaxSplits('@', 1));
  Preemption preemption = {.thread = place.first};
  if (!IsThreadName(place.first) || !absl::SimpleAtoi(place.second, &preemption.point) ||
      preemption.point == 0) {
    return ErrnoError(EINVAL,
                      "expected in-turn, switches, stalls, or a list such as 1.2@17,1.3@4+2ms, not "
                      "\"%s\"",
                      absl::CHexEscape(text));
  }
  if (whole.first.size() < text.size()) {
    FAUX_ASSIGN_OR_RETURN(preemption.stall, ParseDuration(whole.second));
  }
  return preemption;
}

}  // namespace

absl::StatusOr<Schedule> ParseSchedule(absl::string_view text) {
  using enum Schedule::Policy;
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  if (lower == "switches") return Schedule{kSwitches};
  if (lower == "stalls") return Schedule{kStalls};
  Schedule schedule = {kListed};
  if (lower == "in-turn") return schedule;
  for (const absl::string_view item : absl::StrSplit(lower, ',')) {
    FAUX_ASSIGN_OR_RETURN(schedule.preemptions.emplace_back(),
                          ParsePreemption(absl::StripAsciiWhitespace(item)));
  }
  return schedule;
}

std::string ScheduleText(const Schedule& schedule) {
  if (schedule.policy == Schedule::Policy::kSwitches) return "switches";
  if (schedule.policy == Schedule::Policy::kStalls) return "stalls";
  if (schedule.preemptions.empty()) return "in-turn";
  return absl::StrJoin(schedule.preemptions, ",", [](std::string* text, const Preemption& each) {
    absl::StrAppend(text, each.thread, "@", each.point);
    if (each.stall > Time()) absl::StrAppend(text, "+", DurationText(each.stall));
  });
}

}  // namespace fauxband::lockstep
