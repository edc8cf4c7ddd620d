// fauxband status: what the processes of a named fabric hold.

#include <cstdlib>

#include "cli/commands.h"
#include "cli/inquiries.h"
#include "emu/fabric/inquiry.h"

namespace fauxband::cli {
namespace {

constexpr const char* kUsage = R"(Usage: fauxband status --fabric FOLDER

Shows each process of the fabric, with its QPs, their states, how full their
queues are, and their counters.

)";

constexpr std::array kOptions = {kFabricOption};

absl::StatusOr<std::string> Output(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(args, kOptions));
  if (arguments.help) return kUsage + DescribeOptions(kOptions);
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
  const char* folder = std::getenv(kFabricOption.variable);
  if (folder != nullptr && *folder != '\0') return folder;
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

int StatusCommand(const std::vector<std::string>& args) {
  const absl::StatusOr<std::string> output = Output(args);
  return output.ok() ? Print(*output) : Fail(output.status());
}

}  // namespace fauxband::cli
