#include "cli/fabric_rules.h"

#include "emu/faults/tally.h"

namespace fauxband::cli {

absl::StatusOr<std::vector<SharedRule>> ReadSharedRules(const emu::Settings& settings,
                                                        const emu::Topology& topology, Time now) {
  std::vector<SharedRule> rules;
  FAUX_ASSIGN_OR_RETURN(const auto live_rules, emu::ReadLiveRules(settings.fabric));
  for (const emu::LiveRule& live : live_rules) {
    SharedRule shared = {.text = live.text, .start = std::min(live.added, now), .live = live};
    FAUX_ASSIGN_OR_RETURN(shared.state, emu::OpenStateOf(settings.fabric, live));
    if (auto rule = emu::ParseRule(live.text, topology); rule.ok()) shared.rule = *std::move(rule);
    rules.push_back(std::move(shared));
  }
  const std::shared_ptr<emu::Tally> tally = emu::Tally::Open(settings.run_folder);
  for (size_t index = 0; index < settings.faults.size(); ++index) {
    const emu::Rule& rule = settings.faults[index];
    auto state = emu::Tally::StateOf(tally, index, rule);
    if (state == nullptr || state->removed.get().has_value()) continue;
    rules.push_back({rule.text, rule, tally->start, std::move(state)});
  }
  return rules;
}

std::optional<HostOutage> FindHostOutage(const std::vector<SharedRule>& rules, emu::FaultKind kind,
                                         emu::HostIndex host, Time now) {
  std::optional<HostOutage> found;
  for (const SharedRule& shared : rules) {
    if (!shared.rule || shared.rule->kind != kind || shared.rule->host != host) continue;
    const std::optional<emu::Outage> latest = shared.outages().Latest(now);
    if (latest && latest->end > (found ? found->end : now)) found = {&shared, latest->end};
  }
  return found;
}

}  // namespace fauxband::cli
