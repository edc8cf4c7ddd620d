// fauxband fault: changes the rules of a fabric while its programs run.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/fabric_rules.h"
#include "cli/host_keeper.h"
#include "cli/inquiries.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "emu/link/inquiry.h"

namespace fauxband::cli {
namespace {

// The fabric that the command is about.
class Target {
 public:
  static absl::StatusOr<Target> Of(const Arguments& arguments) {
    FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
    FAUX_ASSIGN_OR_RETURN(emu::Settings settings, SettingsOfFabric(arguments, folder));
    return Target(std::move(settings));
  }

  const std::string& folder() const { return settings_.fabric; }
  const emu::Topology& topology() const { return topology_; }
  absl::StatusOr<std::vector<SharedRule>> Rules() const {
    return ReadSharedRules(settings_, topology_);
  }

  // Returns once every process that runs has the present rules. `before` are the rules as they
  // were.
  absl::Status Publish(const std::vector<SharedRule>& before) const {
    const ProcessControl control;
    HostKeeper hosts(settings_, control);
    for (const SharedRule& shared : before) {
      const bool has_paused = shared.rule && shared.rule->kind == emu::FaultKind::kPause &&
                              shared.outages().Latest(MonotonicNow());
      if (has_paused && shared.state->removed.get()) hosts.Resume(*shared.rule->host);
    }
    // A peer that sees a death before it is asked reads the rules by itself.
    hosts.Enforce();
    FAUX_ASSIGN_OR_RETURN(const std::vector<SharedRule> rules, Rules());
    const auto is_running = [&, now = MonotonicNow()](const emu::Member& member) {
      return !FindHostOutage(rules, emu::FaultKind::kPause, member.host, now);
    };
    FAUX_ASSIGN_OR_RETURN(const auto answers,
                          emu::Inquire(folder(), emu::Greeting::Purpose::kFaults, is_running));
    // A short pause may have ended, and been undone by the run, before we had stopped its host.
    hosts.Enforce();
    for (const emu::Answer& answer : answers) {
      if (answer.text) continue;
      Report(NameOf(answer.member, topology_) +
             " does not answer; it will catch up when it runs again");
    }
    return absl::OkStatus();
  }

 private:
  explicit Target(emu::Settings settings)
      : settings_(std::move(settings)), topology_(emu::TopologyOf(settings_)) {}

  emu::Settings settings_;
  emu::Topology topology_;
};

absl::StatusOr<int> AddRules(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const Target target, Target::Of(arguments));
  const std::string text = absl::StrJoin(arguments.operands(), " ");
  FAUX_ASSIGN_OR_RETURN(const auto rules, emu::ParseRuleList(text, target.topology()));
  if (rules.empty()) return ErrnoError(EINVAL, "fault add needs a rule, such as: drop rate=5%%");
  std::vector<std::string> texts;
  texts.reserve(rules.size());
  for (const emu::Rule& rule : rules) texts.push_back(rule.text);
  FAUX_RETURN_IF_ERROR(PrepareNamedFabric(target.folder()));
  FAUX_RETURN_IF_ERROR(emu::AddLiveRules(target.folder(), texts));
  FAUX_RETURN_IF_ERROR(target.Publish({}));
  return EXIT_SUCCESS;
}

absl::StatusOr<int> ListRules(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const Target target, Target::Of(arguments));
  if (access(target.folder().c_str(), F_OK) != 0)
    return LastSystemError("cannot open the fabric in " + target.folder());
  FAUX_ASSIGN_OR_RETURN(const std::vector<SharedRule> rules, target.Rules());
  std::string text;
  // With comments, so that the output is a file for --faults that holds what was added.
  for (const SharedRule& shared : rules) {
    absl::StrAppendFormat(&text, "%s%s  # fired %d\n",
                          shared.live ? "" : "# the run's: ", shared.text,
                          shared.state->fired.load());
  }
  return Print(text);
}

// The order of a rule's keys makes no difference.
std::vector<std::string> WordsOf(const std::string& rule) {
  std::vector<std::string> words = absl::StrSplit(rule, ' ');
  std::ranges::sort(words);
  return words;
}

absl::StatusOr<const SharedRule*> FindRule(const std::vector<SharedRule>& rules,
                                           const std::string& text, const emu::Topology& topology) {
  if (size_t line = 0; absl::SimpleAtoi(text, &line)) {
    if (line >= 1 && line <= rules.size()) return &rules[line - 1];
    return ErrnoError(ENOENT, "there is no rule %d; fauxband fault list shows %d", line,
                      rules.size());
  }
  const auto find = [&rules](const std::string& wanted) {
    return std::ranges::find(rules, WordsOf(wanted),
                             [](const SharedRule& shared) { return WordsOf(shared.text); });
  };
  // As it stands first, since it may name hosts that this command does not know of.
  if (const auto found = find(text); found != rules.end()) return &*found;
  FAUX_ASSIGN_OR_RETURN(const emu::Rule rule, emu::ParseRule(text, topology));
  if (const auto found = find(rule.text); found != rules.end()) return &*found;
  return ErrnoError(ENOENT, "the fabric has no rule \"%s\"; fauxband fault list shows its rules",
                    rule.text);
}

absl::StatusOr<int> RemoveRule(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const Target target, Target::Of(arguments));
  FAUX_ASSIGN_OR_RETURN(const std::vector<SharedRule> rules, target.Rules());
  FAUX_ASSIGN_OR_RETURN(
      const SharedRule* shared,
      FindRule(rules, absl::StrJoin(arguments.operands(), " "), target.topology()));
  if (shared->live) FAUX_RETURN_IF_ERROR(emu::RemoveLiveRule(target.folder(), *shared->live));
  shared->state->removed.Replace(std::nullopt, MonotonicNow());
  FAUX_RETURN_IF_ERROR(target.Publish(rules));
  return EXIT_SUCCESS;
}

absl::StatusOr<int> ClearRules(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const Target target, Target::Of(arguments));
  // A damaged file is cleared too.
  const std::vector<SharedRule> rules = target.Rules().value_or(std::vector<SharedRule>());
  FAUX_RETURN_IF_ERROR(emu::ClearLiveRules(target.folder()));
  FAUX_RETURN_IF_ERROR(target.Publish(rules));
  return EXIT_SUCCESS;
}

}  // namespace

Command FaultCommand() {
  return {.name = "fault",
          .summary = "Add, list and remove the faults of a running fabric",
          .description =
              R"(Changes the fault rules of the fabric that --fabric names, or of the run that
this is in. Rules may name the hosts and devices of the fabric's runs. Before
there is a run, give those with the options.)",
          .options = {kFabricOption,
                      {.name = "devices",
                       .value_name = "N",
                       .help = "As the fabric's runs will have it",
                       .variable = emu::kDevicesVariable,
                       .is_abbreviable = true},
                      {.name = "device-name",
                       .value_name = "PREFIX",
                       .help = "Likewise",
                       .variable = emu::kDeviceNameVariable,
                       .is_abbreviable = true},
                      {.name = "hosts",
                       .value_name = "N",
                       .help = "Likewise",
                       .variable = emu::kHostsVariable},
                      {.name = "topology",
                       .value_name = "FILE",
                       .help = "Likewise",
                       .variable = emu::kTopologyVariable}},
          .actions = {
              {.name = "add",
               .summary = "Puts a rule in force, for the fabric's present and future processes.",
               .operands = {{"KIND"}, {"KEY=VALUE", Operand::kAnyNumber}},
               .run = AddRules},
              {.name = "list",
               .summary = "Shows the rules, and how often each has fired.",
               .run = ListRules},
              {.name = "remove",
               .summary = "Ends one rule: the one with these words, or on this line of the list.",
               .operands = {{"KIND"}, {"KEY=VALUE", Operand::kAnyNumber}},
               .run = RemoveRule},
              {.name = "clear",
               .summary = "Removes all that were added, which ends their outages.",
               .run = ClearRules},
          }};
}

}  // namespace fauxband::cli
