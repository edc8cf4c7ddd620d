// fauxband status: shows what the processes of a named fabric hold.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/inquiries.h"
#include "cli/layout.h"
#include "cli/output.h"
#include "emu/link/inquiry.h"
#include "emu/link/udp/board.h"

namespace fauxband::cli {
namespace {

absl::StatusOr<int> ShowStatus(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings, SettingsOfFabric(arguments, folder));
  FAUX_ASSIGN_OR_RETURN(const std::string text, DescribeFabric(folder, emu::TopologyOf(settings)));
  return Print(text);
}

}  // namespace

absl::StatusOr<std::string> ChosenFabric(const Arguments& arguments) {
  std::string folder = SourceOf(arguments, Environment::OfThisProcess())(emu::kFabricVariable).text;
  if (!folder.empty()) return folder;
  return ErrnoError(EINVAL, "which fabric? Give the --fabric FOLDER that its runs were given");
}

absl::StatusOr<emu::Settings> SettingsOfFabric(const Arguments& arguments,
                                               const std::string& folder) {
  Environment environment = Environment::OfThisProcess();
  if (arguments.Has("hosts")) environment.Set(emu::kHostsVariable, arguments.Get("hosts"));
  if (arguments.Has("topology")) environment.Set(emu::kTopologyVariable, arguments.Get("topology"));
  std::error_code ignored;
  // The run that we are in may be another fabric's.
  const bool is_inside =
      std::filesystem::equivalent(environment.Get(emu::kFabricVariable), folder, ignored);
  if (!is_inside) environment.Unset(kRunFolderVariable);
  ReadLayout(folder, environment);
  FAUX_ASSIGN_OR_RETURN(emu::Settings settings,
                        emu::SettingsFrom(SourceOf(arguments, environment)));
  settings.fabric = folder;
  return settings;
}

std::string NameOf(const emu::Member& member, const emu::Topology& topology) {
  const bool names_host = topology.has_many_hosts() && member.host < topology.hosts().size();
  return absl::StrCat("process ", member.number,
                      names_host ? " on " + topology.hosts()[member.host].name : "");
}

absl::StatusOr<std::string> DescribeFabric(const std::string& folder,
                                           const emu::Topology& topology) {
  FAUX_ASSIGN_OR_RETURN(const auto answers, emu::Inquire(folder, emu::Greeting::Purpose::kStatus));
  const absl::StatusOr<std::shared_ptr<emu::WireBoard>> wire = emu::WireBoard::Open(folder);
  std::string text = wire.ok() ? (*wire)->Describe() + "\n" : "";
  if (answers.empty()) text += "No process is on the fabric.\n";
  for (const emu::Answer& answer : answers) {
    // An answer names its host itself.
    text += answer.text ? absl::StrCat("process ", answer.member.number, ": ", *answer.text)
                        : NameOf(answer.member, topology) + ": does not answer; is it stopped?\n";
  }
  return text;
}

Command StatusCommand() {
  return {.name = "status",
          .summary = "Show the processes and QPs of a fabric",
          .description =
              R"(Shows each process of the fabric that --fabric names, or of the run that this
is in, with its host, its QPs, their states, how full their queues are, and
their counters.)",
          .options = {kFabricOption},
          .run = ShowStatus};
}

}  // namespace fauxband::cli
