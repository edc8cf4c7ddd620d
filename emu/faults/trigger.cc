#include "emu/faults/trigger.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/split_mix.h"

namespace fauxband::emu {
namespace {

// What a draw is for.
constexpr uint32_t kRateDraw = 0;
constexpr uint32_t kDelayDraw = 1;
constexpr uint32_t kPlacementDraw = 2;

// Leaving out one effect of `jitter` must not change the draws of the others.
uint64_t FingerprintForDraws(const Rule& rule) {
  std::vector<std::string> words = absl::StrSplit(rule.text, ' ');
  std::erase_if(words, [](const std::string& word) {
    return word.starts_with("only=") || word.starts_with("except=");
  });
  return Fingerprint(absl::StrJoin(words, " "));
}

}  // namespace

Trigger::Trigger(Rule rule, const Topology& topology, Time start, uint64_t seed)
    : rule_(std::move(rule)),
      topology_(topology),
      place_(rule_.place()),
      opens_(start + rule_.after),
      seed_(Mix(Mix(seed) ^ FingerprintForDraws(rule_))) {}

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
