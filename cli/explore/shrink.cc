#include "cli/explore/shrink.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "emu/faults/jitter_effects.h"

namespace fauxband::cli {
namespace {

// Takes out all of `items`, or else halves, quarters and so on, for as long as `is_enough` holds
// for the rest. True if any has gone.
template <typename T, typename Test>
bool RemoveNeedless(std::vector<T>& items, Test is_enough) {
  const size_t before = items.size();
  for (size_t part = items.size(); part > 0; part = part == 1 ? 0 : (part + 1) / 2) {
    for (size_t end = items.size(); end > 0; end -= std::min(end, part)) {
      std::vector<T> rest = items;
      rest.erase(rest.begin() + (end - std::min(end, part)), rest.begin() + end);
      if (is_enough(rest)) items = std::move(rest);
    }
    part = std::min(part, items.size() + 1);
  }
  return items.size() < before;
}

// Each random rule becomes one rule for each packet that it has acted on.
std::vector<std::string> WithPacketsNamed(const std::vector<std::string>& rules,
                                          const std::vector<PacketFiring>& firings) {
  std::vector<std::string> named;
  for (const std::string& rule : rules) {
    if (!absl::StrContains(rule, " rate=")) {
      named.push_back(rule);
      continue;
    }
    std::vector<std::string> words = absl::StrSplit(rule, ' ');
    std::erase_if(words, [](const std::string& word) {
      return word.starts_with("rate=") || word.starts_with("times=");
    });
    for (const PacketFiring& firing : firings) {
      if (firing.rule != rule) continue;
      named.push_back(absl::StrCat(absl::StrJoin(words, " "), " process=", firing.process,
                                   " nth=", firing.nth));
    }
  }
  return named;
}

class Shrinker {
 public:
  Shrinker(Scenario scenario, const std::function<bool(const Scenario&)>& still_fails)
      : best_(std::move(scenario)), still_fails_(still_fails) {}

  const Scenario& best() const { return best_; }

  bool TryRules(std::vector<std::string> rules) {
    return Try({best_.seed, best_.schedule, std::move(rules)});
  }
  bool TrySchedule(lockstep::Schedule schedule) {
    return Try({best_.seed, std::move(schedule), best_.rules});
  }

  bool RemoveRules() {
    std::vector<std::string> rules = best_.rules;
    return RemoveNeedless(rules, [this](const auto& rest) { return TryRules(rest); });
  }
  bool RemovePreemptions() {
    std::vector<lockstep::Preemption> preemptions = best_.schedule.preemptions;
    return RemoveNeedless(preemptions, [this](const auto& rest) {
      return TrySchedule({lockstep::Schedule::Policy::kListed, rest});
    });
  }
  // Several short stalls of one thread often stand for one long one.
  void JoinStalls() {
    for (size_t later = best_.schedule.preemptions.size(); later-- > 1;) {
      lockstep::Schedule joined = best_.schedule;
      auto& preemptions = joined.preemptions;
      const auto earlier =
          std::ranges::find(preemptions, preemptions[later].thread, &lockstep::Preemption::thread);
      if (earlier == preemptions.begin() + later) continue;
      earlier->stall += preemptions[later].stall;
      preemptions.erase(preemptions.begin() + later);
      TrySchedule(std::move(joined));
    }
  }
  void NarrowJitter() {
    const std::vector<std::string> rules = best_.rules;
    const auto jitter = std::ranges::find_if(
        rules, [](const std::string& rule) { return rule.starts_with("jitter"); });
    if (jitter == rules.end()) return;
    std::vector<std::string> effects;
    effects.reserve(emu::kJitterTraits.size());
    for (const emu::JitterTraits& effect : emu::kJitterTraits) effects.emplace_back(effect.rule);
    RemoveNeedless(effects, [&](const auto& rest) {
      std::vector<std::string> narrowed = rules;
      narrowed[jitter - rules.begin()] += " only=" + absl::StrJoin(rest, ",");
      return !rest.empty() && TryRules(narrowed);
    });
  }

 private:
  bool Try(Scenario scenario) {
    if (!still_fails_(scenario)) return false;
    best_ = std::move(scenario);
    return true;
  }

  Scenario best_;
  const std::function<bool(const Scenario&)>& still_fails_;
};

}  // namespace

Scenario Shrink(const Scenario& scenario, const RunReport& failure,
                const std::function<bool(const Scenario&)>& still_fails) {
  Shrinker shrinker(scenario, still_fails);
  // First what the seed has chosen is spelt out, so that one choice can go and the others stay.
  const absl::StatusOr<lockstep::Schedule> performed =
      lockstep::ParseSchedule(failure.deterministic.schedule);
  if (scenario.schedule.policy != lockstep::Schedule::Policy::kListed)
    shrinker.TrySchedule(
        performed.value_or(lockstep::Schedule{lockstep::Schedule::Policy::kListed}));
  if (const auto named = WithPacketsNamed(scenario.rules, failure.packet_firings);
      named != scenario.rules)
    shrinker.TryRules(named);

  // Each may make some of the other needless.
  for (bool has_shrunk = true; has_shrunk;) {
    has_shrunk = shrinker.RemoveRules();
    has_shrunk = shrinker.RemovePreemptions() || has_shrunk;
  }
  shrinker.JoinStalls();
  shrinker.NarrowJitter();
  return shrinker.best();
}

}  // namespace fauxband::cli
