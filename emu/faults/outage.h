#pragma once

#include <optional>

#include "base/time.h"
#include "emu/faults/rule.h"
#include "emu/faults/rule_state.h"

namespace fauxband::emu {

struct Outage {
  Time begin;
  // kNever if it lasts until its rule is removed.
  Time end;
};

// When the outages of one rule are. It follows from the rule, its start and its state alone, so all
// processes that share those agree at every moment.
class OutageSchedule {
 public:
  // The rule's times count from `start`. `rule` and `state` must outlive this.
  OutageSchedule(const Rule& rule, Time start, RuleState& state)
      : rule_(rule), opens_(start + rule.after), state_(state) {}

  // The last that has begun by `now`, which may have ended.
  std::optional<Outage> Latest(Time now) const;
  bool IsActive(Time now) const;
  // The next beginning or end after `now`, as far as that is known.
  Time NextChange(Time now) const;

  // For a rule that waits for a packet: whether one could set off an outage, and doing so. Of
  // processes that try at once, one succeeds.
  bool CanTrigger(Time now) const;
  bool Trigger(Time now) const;

  // Counts the latest outage as a firing. False if another caller has.
  bool Count(Time now) const;

 private:
  // The beginning of the first outage, or of the only one since the last trigger.
  std::optional<Time> Origin() const;

  const Rule& rule_;
  const Time opens_;
  RuleState& state_;
};

}  // namespace fauxband::emu
