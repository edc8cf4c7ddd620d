// fauxband status: what the processes of a named fabric hold.

#include "base/environment.h"
#include "cli/commands.h"
#include "cli/inquiries.h"
#include "emu/fabric/inquiry.h"

namespace fauxband::cli {
namespace {

constexpr const char* kStatusUsage = R"(Usage: fauxband status --fabric FOLDER

Shows each process of the fabric, with its QPs, their states, how full their
queues are, and their counters.

)";

constexpr std::array kStatusOptions = {kFabricOption};

absl::StatusOr<std::string> StatusOutput(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(args, kStatusOptions));
  if (arguments.help) return kStatusUsage + DescribeOptions(kStatusOptions);
  if (!arguments.operands.empty()) {
    return ErrnoError(EINVAL, "unexpected \"%s\"; name the fabric with --fabric FOLDER",
                      arguments.operands[0]);
  }
  FAUX_ASSIGN_OR_RETURN(const std::string folder, ChosenFabric(arguments));
  return DescribeFabric(folder);
}

}  // namespace

absl::StatusOr<std::string> ChosenFabric(const Arguments& arguments) {
  const auto given = arguments.options.find(kFabricOption.name);
  if (given != arguments.options.end()) return given->second;
  if (std::string folder = Variable(kFabricOption.variable); !folder.empty()) return folder;
  return ErrnoError(EINVAL, "which fabric? Give the --fabric FOLDER that its runs were given");
}

absl::StatusOr<std::string> DescribeFabric(const std::string& folder) {
  FAUX_ASSIGN_OR_RETURN(const auto answers, emu::Inquire(folder, emu::Inquiry::kStatus));
  if (answers.empty()) return "No process is on the fabric.\n";
  std::string text;
  for (const emu::Answer& answer : answers) {
    absl::StrAppendFormat(&text, "process %d: %s", answer.member,
                          answer.text.value_or("does not answer; is it stopped?\n"));
  }
  return text;
}

absl::StatusOr<int> StatusCommand(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const std::string output, StatusOutput(args));
  return Print(output);
}

}  // namespace fauxband::cli
