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
#include "emu/fabric/inquiry.h"
#include "emu/faults/live_rules.h"

namespace fauxband::cli {
namespace {

constexpr const char* kFaultUsage = R"(Usage: fauxband fault add --fabric FOLDER KIND [KEY=VALUE...]
       fauxband fault list --fabric FOLDER
       fauxband fault clear --fabric FOLDER

  add      Puts a rule in force, for the fabric's present and future processes.
  list     Shows the rules, and how often each has fired in the present ones.
  clear    Removes all of them, which ends their outages.

)";

constexpr auto kFaultOptions = std::to_array<Option>({
    kFabricOption,
    {"devices", "N", "As the fabric's runs have it, to check device=", emu::kDevicesVariable},
    {"device-name", "PREFIX", "Likewise", emu::kDeviceNameVariable},
});

// Has every member catch up with the rules. Gives their firings, by when each was added.
absl::StatusOr<std::map<Time, uint64_t>> Synchronize(const std::string& folder) {
  FAUX_ASSIGN_OR_RETURN(const auto answers, emu::Inquire(folder, emu::Inquiry::kFaults));
  std::map<Time, uint64_t> firings;
  for (const emu::Answer& answer : answers) {
    if (!answer.text) {
      Report(absl::StrFormat("process %d does not answer; it will catch up when it runs again",
                             answer.member));
    }
    std::istringstream lines(answer.text.value_or(""));
    uint64_t count = 0;
    for (int64_t added = 0; lines >> added >> count;) firings[Time(added)] += count;
  }
  return firings;
}

absl::Status AddRules(const std::string& folder, const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings, ExportEmulatorOptions(arguments));
  const std::string text =
      absl::StrJoin(arguments.operands.begin() + 1, arguments.operands.end(), " ");
  FAUX_ASSIGN_OR_RETURN(const auto rules, emu::ParseRuleList(text, emu::DeviceNames(settings)));
  if (rules.empty()) return ErrnoError(EINVAL, "fault add needs a rule, such as: drop rate=5%%");
  std::vector<std::string> texts;
  texts.reserve(rules.size());
  for (const emu::Rule& rule : rules) texts.push_back(rule.text);
  FAUX_RETURN_IF_ERROR(PrepareNamedFabric(folder));
  FAUX_RETURN_IF_ERROR(emu::AddLiveRules(folder, texts));
  return Synchronize(folder).status();
}

absl::StatusOr<std::string> ListRules(const std::string& folder) {
  FAUX_ASSIGN_OR_RETURN(auto firings, Synchronize(folder));
  FAUX_ASSIGN_OR_RETURN(const auto rules, emu::ReadLiveRules(folder));
  std::string text;
  // This reads back as a file of rules.
  for (const emu::LiveRule& rule : rules) {
    absl::StrAppendFormat(&text, "%s  # fired %d\n", rule.text, firings[rule.added]);
  }
  return text;
}

absl::StatusOr<std::string> FaultOutput(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(args, kFaultOptions));
  if (arguments.help) return kFaultUsage + DescribeOptions(kFaultOptions);
  const std::vector<std::string>& words = arguments.operands;
  const bool adds = !words.empty() && words[0] == "add";
  if (!adds && (words.size() != 1 || (words[0] != "list" && words[0] != "clear"))) {
    return ErrnoError(EINVAL, "expected fault add RULE, fault list or fault clear");
  }
  FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
  if (words[0] == "list") return ListRules(folder);
  if (adds) {
    FAUX_RETURN_IF_ERROR(AddRules(folder, arguments));
  } else {
    FAUX_RETURN_IF_ERROR(emu::ClearLiveRules(folder));
    FAUX_RETURN_IF_ERROR(Synchronize(folder).status());
  }
  return "";
}

}  // namespace

absl::StatusOr<int> FaultCommand(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const std::string output, FaultOutput(args));
  return Print(output);
}

}  // namespace fauxband::cli
