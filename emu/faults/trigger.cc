#include "emu/faults/trigger.h"

namespace fauxband::emu {
namespace {

// What a draw is for.
constexpr uint32_t kRateDraw = 0;
constexpr uint32_t kDelayDraw = 1;
constexpr uint32_t kPlacementDraw = 2;

// The finaliser of SplitMix64. A library's generator could change its output between releases.
uint64_t Mix(uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

}  // namespace

Trigger::Trigger(Rule rule, const Topology& topology, Time start, uint64_t seed)
    : rule_(std::move(rule)),
      topology_(topology),
      place_(rule_.place()),
      opens_(start + rule_.after),
      seed_(Mix(Mix(seed) ^ Fingerprint(rule_.text))) {}

bool Trigger::SelectsPath(const MatchContext& context) const {
  const bool is_call_on_host = context.host.has_value() && place_ == Place{context.host};
  return (is_call_on_host || SelectsPort(context.port) || SelectsPort(context.peer_port)) &&
         (!rule_.qp || rule_.qp == context.qp || rule_.qp == context.peer_qp) &&
         rule_.from.Contains(topology_, context.peer_port) &&
         rule_.to.Contains(topology_, context.port);
}

bool Trigger::Picks(const MatchContext& context) {
  if (!SelectsPath(context) || (rule_.op && rule_.op != context.op)) return false;
  if (++seen_ <= rule_.skip) return false;
  const uint64_t number = seen_ - rule_.skip;
  if (rule_.nth) return number == *rule_.nth && Spend();
  if (rule_.every) return number % *rule_.every == 0 && Spend();
  return (!rule_.rate || Draw(kRateDraw, context) < *rule_.rate) && Spend();
}

bool Trigger::Spend() {
  if (spent_ == rule_.times) return false;
  ++spent_;
  return true;
}

Time Trigger::Delay(const MatchContext& context) {
  if (rule_.by_at_most <= rule_.by) return rule_.by;
  return rule_.by + std::chrono::duration_cast<Time>((rule_.by_at_most - rule_.by) *
                                                     Draw(kDelayDraw, context));
}

double Trigger::DrawForJitter(const MatchContext& context) { return Draw(kDelayDraw, context); }

double Trigger::DrawForPlacement(const MatchContext& context) {
  return Draw(kPlacementDraw, context);
}

// Each QP has its own series of draws, so the Nth packet to reach it meets the same fate however
// the processes interleave, and whichever of them joined the fabric first.
double Trigger::Draw(uint32_t purpose, const MatchContext& context) {
  // Seeds must keep their meaning, and so must these numbers.
  constexpr uint32_t kQpsPerPort = 0x8000;
  const uint32_t port = context.port == kNoPort ? 0xff : context.port;
  const uint64_t series = uint64_t{purpose} << 32 | (port * kQpsPerPort + context.qp % kQpsPerPort);
  return static_cast<double>(Mix(Mix(seed_ ^ series) + draws_[series]++) >> 11) * 0x1p-53;
}

}  // namespace fauxband::emu
