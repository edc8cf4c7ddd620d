#include "emu/faults/trigger.h"

namespace fauxband::emu {
namespace {

// The finaliser of SplitMix64. A library's generator could change its output between releases.
uint64_t Mix(uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

}  // namespace

Trigger::Trigger(Rule rule, std::optional<PortId> device, Time start, uint64_t seed)
    : rule_(std::move(rule)),
      device_(device),
      opens_(start + rule_.after),
      seed_(Mix(Mix(seed) ^ Fingerprint(rule_.text))) {}

bool Trigger::SelectsPath(const MatchContext& context) const {
  return (SelectsDevice(context.device) || SelectsDevice(context.peer_port)) &&
         (!rule_.qp || rule_.qp == context.qp || rule_.qp == context.peer_qp);
}

bool Trigger::Picks(const MatchContext& context) {
  if (!SelectsPath(context) || (rule_.op && rule_.op != context.op)) return false;
  if (++seen_ <= rule_.skip) return false;
  const uint64_t number = seen_ - rule_.skip;
  if (rule_.nth) return number == *rule_.nth && Spend();
  if (rule_.every) return number % *rule_.every == 0 && Spend();
  return (!rule_.rate || DrawsHit(context)) && Spend();
}

bool Trigger::Spend() {
  if (spent_ == rule_.times) return false;
  ++spent_;
  return true;
}

// Each QP has its own series of draws, so the Nth packet to reach it meets the same fate however
// the processes interleave, and whichever of them joined the fabric first.
bool Trigger::DrawsHit(const MatchContext& context) {
  const uint32_t series = uint32_t{context.device} * 0x8000 + context.qp % 0x8000;
  const uint64_t draw = Mix(Mix(seed_ ^ series) + draws_[series]++);
  return static_cast<double>(draw >> 11) < *rule_.rate * 0x1p53;
}

}  // namespace fauxband::emu
