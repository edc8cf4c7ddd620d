// fauxband run: runs a command and its children on a shared fabric.

#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/report_options.h"

namespace fauxband::cli {
namespace {

absl::StatusOr<int> RunProgram(const Arguments& arguments) {
  const Environment environment = Environment::OfThisProcess();
  const SettingSource source = SourceOf(arguments, environment);
  Launched launched = {};
  const std::vector<ReportFile> files = ReportFilesOf(source, launched.report);
  FAUX_RETURN_IF_ERROR(CheckReportPaths(files, OtherFilesOf(source)));
  FAUX_ASSIGN_OR_RETURN(launched,
                        Launch(arguments, environment, {.wants_report = WantsReportFile(source)}));
  const absl::Status written = WriteReports(files);
  const int trouble = written.ok() ? 0 : Fail(written);
  return launched.report.ok() ? trouble : launched.outcome.status;
}

}  // namespace

Command RunCommand() {
  return {.name = "run",
          .summary = "Run a program on emulated RDMA adapters",
          .description = R"(Runs CMD and its children on a private fabric of emulated adapters, with
Fauxband's libraries and a dat.conf that names the devices. Device N has the
address 127.0.0.(N+1), or on host H 127.0.H.(N+1); `fauxband on` puts a
program on a host. Signals are passed on, and the exit status is CMD's.
A fault rule is KIND key=value ..., such as: --fault 'drop op=ack rate=5%')",
          .options = RunOptions(),
          .operands = {{"CMD", Operand::kProgram}},
          .run = RunProgram};
}

}  // namespace fauxband::cli
