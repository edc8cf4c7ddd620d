#include "emu/faults/faults.h"

#include <algorithm>
#include <cerrno>

#include "base/os.h"
#include "emu/faults/ending.h"
#include "emu/faults/power.h"

namespace fauxband::emu {

Faults::Faults(Node& node, ConnectionManager& connections, PacketFilter& filter, Options options)
    : Timer(node.timers()),
      node_(node),
      options_(std::move(options)),
      tally_(Tally::Open(options_.run_folder)),
      injector_(node, connections, filter,
                {program_invocation_short_name, options_.process, options_.is_simulated,
                 tally_ != nullptr, [this] { WakeOthers(); }}) {}

absl::Status Faults::Start(const std::vector<Rule>& rules) {
  if (tally_ != nullptr) {
    if (options_.is_placed) tally_->has_placed_process = true;
    uint32_t last = tally_->last_process;
    while (last < options_.process &&
           !tally_->last_process.compare_exchange_weak(last, options_.process)) {
    }
    if (!options_.is_simulated) WatchEnding(tally_, options_.process);
  }
  const Time start = tally_ != nullptr ? tally_->start : node_.Now();
  // On a named fabric there may be other runs, with other rules.
  const bool is_only_run =
      tally_ != nullptr && options_.fabric.starts_with(options_.run_folder + "/");
  for (size_t index = 0; index < rules.size(); ++index) {
    Injector::Installation installation = {.start = start};
    const std::shared_ptr<RuleState> state = Tally::StateOf(tally_, index, rules[index]);
    if (state != nullptr) {
      if (state->removed.get().has_value()) continue;
      installation.shared_state = state;
      installation.reaches_all = is_only_run;
      installation.on_failed_call = [&name = tally_->failed_call](const char* call) {
        absl::SNPrintF(name.data(), name.size(), "%s", call);
      };
      installation.on_packet = [this, rule = static_cast<uint32_t>(index)](uint64_t occasion) {
        const uint64_t slot = tally_->firing_count++;
        if (slot < kMaxRules) tally_->firings[slot] = {rule, options_.process, occasion};
      };
    }
    FAUX_ASSIGN_OR_RETURN(const int id, Install(rules[index], std::move(installation)));
    given_.push_back({id, rules[index].text, state});
  }
  ReloadLiveRules();
  return absl::OkStatus();
}

absl::StatusOr<int> Faults::Install(const Rule& rule, Injector::Installation installation) {
  if (rule.is_random() && !options_.seed) Report(DescribeSeed(options_.seed.emplace(ChooseSeed())));
  installation.seed = options_.seed.value_or(0);
  return injector_.Add(rule, std::move(installation));
}

absl::StatusOr<int> Faults::Add(absl::string_view text) {
  if (own_.size() == kMaxRules) return ErrnoError(E2BIG, "the limit is %d rules", kMaxRules);
  FAUX_ASSIGN_OR_RETURN(const Rule rule, ParseRule(text, node_.topology()));
  FAUX_ASSIGN_OR_RETURN(const int id, Install(rule, {.start = node_.Now()}));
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

void Faults::CatchUp() {
  std::erase_if(given_, [this](const Named& rule) {
    return rule.state != nullptr && rule.state->removed.get().has_value() &&
           injector_.Remove(rule.id);
  });
  ReloadLiveRules();
  if (!options_.fabric.empty()) {
    for (const auto& [host, time] : ReadCrashes(options_.fabric)) injector_.NoteCrash(host, time);
  }
  UpdateOutages();
}

void Faults::WakeOthers() {
  must_wake_others_ = !options_.wake_others();
  if (must_wake_others_) RetryLater();
}

void Faults::RetryLater() { StartTimerWithDelay(std::chrono::milliseconds(100)); }

void Faults::OnTimer() {
  if (must_wake_others_) WakeOthers();
  CatchUp();
}

void Faults::ReloadLiveRules() {
  if (options_.fabric.empty()) return;
  const absl::StatusOr<std::vector<LiveRule>> rules = ReadLiveRules(options_.fabric);
  // A death makes us look too, and may come when the program has no descriptor to spare.
  const int error = ErrnoOf(rules.status());
  if (error == EMFILE || error == ENFILE || error == ENOMEM) return RetryLater();
  if (!rules.ok()) return Report(rules.status().message());
  std::erase_if(live_, [&](const auto& entry) {
    if (std::ranges::count(*rules, entry.first, &LiveRule::added) > 0) return false;
    injector_.Remove(entry.second.id);
    return true;
  });
  for (const LiveRule& live : *rules) {
    if (!live_.contains(live.added)) live_.emplace(live.added, InstallLive(live));
  }
}

Faults::Named Faults::InstallLive(const LiveRule& live) {
  Named named = {-1, live.text};
  const absl::Status installed = [&] {
    FAUX_ASSIGN_OR_RETURN(const Rule rule, ParseRule(live.text, node_.topology()));
    FAUX_ASSIGN_OR_RETURN(named.state, OpenStateOf(options_.fabric, live));
    FAUX_ASSIGN_OR_RETURN(
        named.id,
        Install(rule, {.start = live.start(), .shared_state = named.state, .reaches_all = true}));
    return absl::OkStatus();
  }();
  if (!installed.ok()) Report(absl::StrFormat("ignoring the fabric's %s", installed.message()));
  return named;
}

void Faults::Summarize() const {
  const auto report = [this](const Named& rule) {
    const std::optional<uint64_t> count = injector_.CountOf(rule.id);
    // No warning that it never fired, if it has in another process.
    if (!count.has_value() || (*count == 0 && rule.state != nullptr && rule.state->fired > 0))
      return;
    Report(DescribeFirings(rule.text, *count));
  };
  for (const Named& rule : given_) {
    if (rule.state == nullptr) report(rule);
  }
  for (const auto& [added, rule] : live_) report(rule);
}

}  // namespace fauxband::emu
