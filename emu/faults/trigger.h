// A rule in force in one process: which of its occasions it picks.

#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "base/time.h"
#include "emu/faults/rule.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// Something that a fault could happen to.
struct MatchContext {
  // Here, and at the other end if there is one. 0 is no QP.
  PortId device = kNoPort;
  PortId peer_port = kNoPort;
  uint32_t qp = 0;
  uint32_t peer_qp = 0;
  std::optional<Traffic> op;
};

class Trigger {
 public:
  // `device` is the index of the rule's device, if it names one.
  Trigger(Rule rule, std::optional<PortId> device, Time start, uint64_t seed);

  const Rule& rule() const { return rule_; }
  Time opens() const { return opens_; }

  bool SelectsDevice(PortId device) const { return !device_ || device == *device_; }
  // By `device=` and `qp=` alone, at either end.
  bool SelectsPath(const MatchContext& context) const;
  // Whether `now` lies between `after=` and the end of `for=`.
  bool IsOpen(Time now) const { return now >= opens_ && now - opens_ < rule_.duration; }

  // Counts the occasion if the selectors match it, and says whether the triggers pick it.
  bool Picks(const MatchContext& context);
  // Uses up one of `times=`. False if none was left.
  bool Spend();

 private:
  bool DrawsHit(const MatchContext& context);

  const Rule rule_;
  const std::optional<PortId> device_;
  const Time opens_;
  const uint64_t seed_;
  uint64_t seen_ = 0;
  uint64_t spent_ = 0;
  // For `rate=`: how many occasions each QP has had.
  absl::flat_hash_map<uint32_t, uint64_t> draws_;
};

}  // namespace fauxband::emu
