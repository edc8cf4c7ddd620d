#include "emu/faults/outage.h"

#include <algorithm>

namespace fauxband::emu {

std::optional<Time> OutageSchedule::Origin() const {
  return rule_.is_unconditional() ? opens_ : state_.triggered.get();
}

std::optional<Outage> OutageSchedule::Latest(Time now) const {
  const std::optional<Time> origin = Origin();
  const Time removed = state_.removed.get().value_or(kNever);
  const Time until = std::min(now, removed);
  if (!origin.has_value() || until < *origin) return std::nullopt;
  Time begin = *origin;
  if (rule_.period != kNever) {
    const uint64_t periods = (until - begin) / rule_.period;
    begin += static_cast<int64_t>(std::min(periods, rule_.times - 1)) * rule_.period;
  }
  return Outage{begin,
                std::min(rule_.duration == kNever ? kNever : begin + rule_.duration, removed)};
}

bool OutageSchedule::IsActive(Time now) const {
  const std::optional<Outage> latest = Latest(now);
  return latest.has_value() && now < latest->end;
}

Time OutageSchedule::NextChange(Time now) const {
  const std::optional<Outage> latest = Latest(now);
  if (latest.has_value() && now < latest->end) return latest->end;
  if (state_.removed.get().has_value()) return kNever;
  if (!latest.has_value()) return Origin().value_or(kNever);
  if (rule_.period == kNever) return kNever;
  const Time next = latest->begin + rule_.period;
  return Latest(next)->begin == next ? next : kNever;
}

bool OutageSchedule::CanTrigger(Time now) const {
  if (rule_.is_unconditional() || now < opens_ || state_.removed.get().has_value()) return false;
  if (!state_.triggered.get().has_value()) return true;
  // Each process has an Nth packet, but only the first of them counts.
  const bool happens_once = rule_.nth.has_value() || rule_.period != kNever;
  // An outage that another process has set off just now may begin after `now`.
  const std::optional<Outage> latest = Latest(now);
  return !happens_once && state_.fired < rule_.times && latest.has_value() && now >= latest->end;
}

bool OutageSchedule::Trigger(Time now) const {
  const std::optional<Time> last = state_.triggered.get();
  return CanTrigger(now) && state_.triggered.Replace(last, now);
}

bool OutageSchedule::Count(Time now) const {
  const std::optional<Outage> latest = Latest(now);
  if (!latest.has_value()) return false;
  for (;;) {
    const std::optional<Time> counted = state_.counted.get();
    if (counted >= latest->begin) return false;
    if (state_.counted.Replace(counted, latest->begin)) break;
  }
  ++state_.fired;
  return true;
}

}  // namespace fauxband::emu
