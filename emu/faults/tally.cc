#include "emu/faults/tally.h"

#include "base/mapped_file.h"

namespace fauxband::emu {
namespace {

std::string TallyPath(const std::string& folder) { return folder + "/tally"; }

}  // namespace

absl::StatusOr<std::shared_ptr<Tally>> Tally::Create(const std::string& folder,
                                                     const std::vector<Rule>& rules, Time start) {
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<Tally> tally,
                        MapFile<Tally>(TallyPath(folder), O_CREAT | O_EXCL));
  tally->start = start;
  for (size_t i = 0; i < rules.size(); ++i) tally->fingerprints.at(i) = Fingerprint(rules[i].text);
  return tally;
}

std::shared_ptr<Tally> Tally::Open(const std::string& folder) {
  return folder.empty() ? nullptr : MapFile<Tally>(TallyPath(folder), 0).value_or(nullptr);
}

std::shared_ptr<RuleState> Tally::StateOf(const std::shared_ptr<Tally>& tally, size_t index,
                                          const Rule& rule) {
  if (tally == nullptr || index >= kMaxRules ||
      tally->fingerprints[index] != Fingerprint(rule.text))
    return nullptr;
  return {tally, &tally->states[index]};
}

}  // namespace fauxband::emu
