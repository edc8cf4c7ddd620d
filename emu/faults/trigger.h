// A rule in force in one process: which of its occasions it picks.

#pragma once

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "base/time.h"
#include "emu/faults/rule.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// Something that a fault could happen to: a packet, a call or a request.
struct MatchContext {
  // Here, and at the other end if there is one. A packet is here at its destination. 0 is no QP.
  PortId port = kNoPort;
  PortId peer_port = kNoPort;
  uint32_t qp = 0;
  uint32_t peer_qp = 0;
  std::optional<Traffic> op;
  // Where a call that is on no device is made.
  std::optional<HostIndex> host;
};

class Trigger {
 public:
  Trigger(Rule rule, const Topology& topology, Time start, uint64_t seed);

  const Rule& rule() const { return rule_; }
  Time opens() const { return opens_; }

  // By `host=`, `device=` and `port=`.
  bool SelectsPort(PortId port) const { return place_.Contains(topology_, port); }
  // By those and `qp=` at either end, and by `from=` and `to=`.
  bool SelectsPath(const MatchContext& context) const;
  // Whether `now` lies between `after=` and the end of `for=`.
  bool IsOpen(Time now) const { return now >= opens_ && now - opens_ < rule_.duration; }

  // Counts the occasion if the selectors match it, and says whether the triggers pick it.
  bool Picks(const MatchContext& context);
  // How many occasions it has counted.
  uint64_t seen() const { return seen_; }
  // Uses up one of `times=`. False if none was left.
  bool Spend();
  // `by=`, or a draw from its range.
  Time Delay(const MatchContext& context);
  // From [0, 1): for the packets that reach a QP, and for what it then does with them.
  double DrawForJitter(const MatchContext& context);
  double DrawForPlacement(const MatchContext& context);

 private:
  // From [0, 1).
  double Draw(uint32_t purpose, const MatchContext& context);

  const Rule rule_;
  const Topology& topology_;
  const Place place_;
  const Time opens_;
  const uint64_t seed_;
  uint64_t seen_ = 0;
  uint64_t spent_ = 0;
  // How many draws each series has had.
  absl::flat_hash_map<uint64_t, uint64_t> draws_;
};

}  // namespace fauxband::emu
