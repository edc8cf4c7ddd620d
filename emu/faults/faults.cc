#include "emu/faults/faults.h"

#include <algorithm>
#include <cerrno>

#include "base/os.h"
#include "emu/faults/live_rules.h"

namespace fauxband::emu {

Faults::Faults(Node& node, PacketFilter& filter, Options options)
    : node_(node),
      devices_(node.topology().DeviceNames()),
      options_(std::move(options)),
      tally_(options_.run_folder.empty() ? nullptr : Tally::Open(options_.run_folder)),
      injector_(node, filter, program_invocation_short_name, options_.process) {}

absl::Status Faults::Start(const std::vector<Rule>& rules) {
  Time start = node_.Now();
  if (tally_ != nullptr) {
    start = tally_->start;
    const ProcessNumber member = options_.process;
    uint32_t last = tally_->last_member;
    while (last < member && !tally_->last_member.compare_exchange_weak(last, member)) {
    }
  }
  for (size_t index = 0; index < rules.size(); ++index) {
    const Rule& rule = rules[index];
    std::atomic<uint64_t>* counter = tally_ != nullptr ? tally_->CounterOf(index, rule) : nullptr;
    FAUX_ASSIGN_OR_RETURN(const int id, Install(rule, start, counter));
    if (counter == nullptr) untallied_.push_back({id, rule.text});
  }
  if (!options_.fabric.empty()) ReloadLiveRules();
  return absl::OkStatus();
}

absl::StatusOr<int> Faults::Install(const Rule& rule, Time start, std::atomic<uint64_t>* counter) {
  if (rule.rate && !options_.seed) options_.seed = ChooseSeed();
  return injector_.Add(
      rule, start, options_.seed.value_or(0), [this, counter](const Injector::Firing& firing) {
        if (counter == nullptr) return;
        ++*counter;
        if (firing.call != nullptr) {
          absl::SNPrintF(tally_->failed_call.data(), tally_->failed_call.size(), "%s", firing.call);
        }
      });
}

absl::StatusOr<int> Faults::Add(absl::string_view text) {
  if (own_.size() == kMaxRules) return ErrnoError(E2BIG, "the limit is %d rules", kMaxRules);
  FAUX_ASSIGN_OR_RETURN(const Rule rule, ParseRule(text, devices_));
  FAUX_ASSIGN_OR_RETURN(const int id, Install(rule, node_.Now(), nullptr));
  own_.insert(id);
  return id;
}

bool Faults::Remove(int id) { return own_.erase(id) > 0 && injector_.Remove(id); }

void Faults::Clear() {
  for (const int id : std::exchange(own_, {})) injector_.Remove(id);
}

std::optional<uint64_t> Faults::CountOf(int id) const {
  return own_.contains(id) ? injector_.CountOf(id) : std::nullopt;
}

std::string Faults::ReloadLiveRules() {
  const absl::StatusOr<std::vector<LiveRule>> rules = ReadLiveRules(options_.fabric);
  if (!rules.ok()) {
    Report(rules.status().message());
    return "";
  }
  std::erase_if(live_, [&](const auto& entry) {
    if (std::ranges::count(*rules, entry.first, &LiveRule::added) > 0) return false;
    injector_.Remove(entry.second.id);
    return true;
  });
  std::string counts;
  for (const LiveRule& live : *rules) {
    if (!live_.contains(live.added)) {
      const absl::StatusOr<Rule> rule = ParseRule(live.text, devices_);
      // The clock starts again when the machine does.
      const Time start = std::min(live.added, node_.Now());
      const absl::StatusOr<int> id = rule.ok() ? Install(*rule, start, nullptr) : rule.status();
      if (!id.ok()) Report(absl::StrFormat("ignoring the fabric's %s", id.status().message()));
      live_[live.added] = {id.value_or(-1), live.text};
    }
    absl::StrAppendFormat(&counts, "%d %d\n", live.added.count(),
                          injector_.CountOf(live_[live.added].id).value_or(0));
  }
  return counts;
}

void Faults::Summarize() const {
  const auto report = [this](const Named& rule) {
    if (const auto count = injector_.CountOf(rule.id)) Report(DescribeFirings(rule.text, *count));
  };
  for (const Named& rule : untallied_) report(rule);
  for (const auto& [added, rule] : live_) report(rule);
}

}  // namespace fauxband::emu
