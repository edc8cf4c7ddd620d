// fauxband fault: changes the rules of a named fabric while its programs run.

#include <cstdlib>
#include <map>
#include <sstream>

#include "absl/strings/str_join.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/inquiries.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "emu/faults/live_rules.h"
#include "emu/link/inquiry.h"

namespace fauxband::cli {
namespace {

// Makes every process of the fabric load the current rules. Gives how often each rule has fired,
// keyed by the time at which it was added.
absl::StatusOr<std::map<Time, uint64_t>> Synchronize(const std::string& folder) {
  FAUX_ASSIGN_OR_RETURN(const auto answers, emu::Inquire(folder, emu::Greeting::Purpose::kFaults));
  std::map<Time, uint64_t> firings;
  for (const emu::Answer& answer : answers) {
    if (!answer.text) {
      Report(absl::StrFormat("process %d does not answer; it will catch up when it runs again",
                             answer.member.number));
    }
    std::istringstream lines(answer.text.value_or(""));
    uint64_t count = 0;
    for (int64_t added = 0; lines >> added >> count;) firings[Time(added)] += count;
  }
  return firings;
}

absl::StatusOr<int> AddRules(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings,
                        emu::SettingsFrom(SourceOf(arguments, Environment::OfThisProcess())));
  const std::string text = absl::StrJoin(arguments.operands(), " ");
  FAUX_ASSIGN_OR_RETURN(const auto rules, emu::ParseRuleList(text, emu::DeviceNames(settings)));
  if (rules.empty()) return ErrnoError(EINVAL, "fault add needs a rule, such as: drop rate=5%%");
  std::vector<std::string> texts;
  texts.reserve(rules.size());
  for (const emu::Rule& rule : rules) texts.push_back(rule.text);
  FAUX_RETURN_IF_ERROR(PrepareNamedFabric(folder));
  FAUX_RETURN_IF_ERROR(emu::AddLiveRules(folder, texts));
  FAUX_RETURN_IF_ERROR(Synchronize(folder).status());
  return EXIT_SUCCESS;
}

absl::StatusOr<int> ListRules(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
  FAUX_ASSIGN_OR_RETURN(auto firings, Synchronize(folder));
  FAUX_ASSIGN_OR_RETURN(const auto rules, emu::ReadLiveRules(folder));
  std::string text;
  // The counts are comments, so that the output is a valid file for --faults.
  for (const emu::LiveRule& rule : rules) {
    absl::StrAppendFormat(&text, "%s  # fired %d\n", rule.text, firings[rule.added]);
  }
  return Print(text);
}

absl::StatusOr<int> ClearRules(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
  FAUX_RETURN_IF_ERROR(emu::ClearLiveRules(folder));
  FAUX_RETURN_IF_ERROR(Synchronize(folder).status());
  return EXIT_SUCCESS;
}

}  // namespace

Command FaultCommand() {
  return {.name = "fault",
          .summary = "Add, list and clear the faults of a named fabric",
          .description = "Changes the fault rules of the fabric that --fabric names.",
          .options = {kFabricOption,
                      {.name = "devices",
                       .value_name = "N",
                       .help = "As the fabric's runs have it, to check device=",
                       .variable = emu::kDevicesVariable,
                       .is_abbreviable = true},
                      {.name = "device-name",
                       .value_name = "PREFIX",
                       .help = "Likewise",
                       .variable = emu::kDeviceNameVariable,
                       .is_abbreviable = true}},
          .actions = {
              {.name = "add",
               .summary = "Puts a rule in force, for the fabric's present and future processes.",
               .operands = {{"KIND"}, {"KEY=VALUE", Operand::kAnyNumber}},
               .run = AddRules},
              {.name = "list",
               .summary = "Shows the rules, and how often each has fired in the present ones.",
               .run = ListRules},
              {.name = "clear",
               .summary = "Removes all of them, which ends their outages.",
               .run = ClearRules},
          }};
}

}  // namespace fauxband::cli
