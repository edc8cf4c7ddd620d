// fauxband status: shows what the processes of a named fabric hold.

#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/inquiries.h"
#include "cli/output.h"
#include "emu/link/inquiry.h"

namespace fauxband::cli {
namespace {

absl::StatusOr<int> ShowStatus(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
  FAUX_ASSIGN_OR_RETURN(const std::string text, DescribeFabric(folder));
  return Print(text);
}

}  // namespace

absl::StatusOr<std::string> ChosenFabric(const Arguments& arguments) {
  std::string folder = SourceOf(arguments, Environment::OfThisProcess())(emu::kFabricVariable).text;
  if (!folder.empty()) return folder;
  return ErrnoError(EINVAL, "which fabric? Give the --fabric FOLDER that its runs were given");
}

absl::StatusOr<std::string> DescribeFabric(const std::string& folder) {
  FAUX_ASSIGN_OR_RETURN(const auto answers, emu::Inquire(folder, emu::Greeting::Purpose::kStatus));
  if (answers.empty()) return "No process is on the fabric.\n";
  std::string text;
  for (const emu::Answer& answer : answers) {
    absl::StrAppendFormat(&text, "process %d: %s", answer.member.number,
                          answer.text.value_or("does not answer; is it stopped?\n"));
  }
  return text;
}

Command StatusCommand() {
  return {
      .name = "status",
      .summary = "Show the processes and QPs of a named fabric",
      .description = R"(Shows each process of the fabric that --fabric names, with its QPs, their
states, how full their queues are, and their counters.)",
      .options = {kFabricOption},
      .run = ShowStatus};
}

}  // namespace fauxband::cli
