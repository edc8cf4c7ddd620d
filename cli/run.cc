// fauxband run: runs a command and its children on a shared fabric.

#include "base/os.h"
#include "cli/commands.h"
#include "cli/deterministic/options.h"
#include "cli/deterministic/verify.h"
#include "cli/emulator_options.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/report_options.h"

namespace fauxband::cli {
namespace {

absl::StatusOr<int> RunOnce(const Arguments& arguments, int journal) {
  const Environment environment = Environment::OfThisProcess();
  const SettingSource source = SourceOf(arguments, environment);
  Launched launched = {};
  const std::vector<ReportFile> files = ReportFilesOf(source, launched.report);
  FAUX_RETURN_IF_ERROR(CheckReportPaths(files, OtherFilesOf(source)));
  FAUX_ASSIGN_OR_RETURN(
      launched, Launch(arguments, environment, {.wants_report = WantsReportFile(source)}, journal));
  const absl::Status written = WriteReports(files);
  const int trouble = written.ok() ? 0 : Fail(written);
  return launched.report.ok() ? trouble : launched.outcome.status;
}

absl::StatusOr<int> RunProgram(const Arguments& given) {
  const SettingSource source = SourceOf(given, Environment::OfThisProcess());
  FAUX_ASSIGN_OR_RETURN(const std::optional<Determinism> determinism, DeterminismFrom(source));
  if (!determinism.has_value() || !determinism->verifies) return RunOnce(given, /*journal=*/-1);
  Arguments arguments = given;
  if (source(emu::kSeedVariable).text.empty()) {
    const uint64_t seed = emu::ChooseSeed();
    Report(DescribeSeedOfRun(seed));
    arguments.Add("seed", std::to_string(seed));
  }
  std::vector<std::string> files = {source(emu::kPcapVariable).text,
                                    source(emu::kTraceVariable).text};
  std::erase(files, "");
  const auto run = [&arguments](int journal) {
    const absl::StatusOr<int> status = RunOnce(arguments, journal);
    return status.ok() ? *status : Fail(status.status());
  };
  return RunTwice(run, files);
}

}  // namespace

Command RunCommand() {
  return {.name = "run",
          .summary = "Run a program on emulated RDMA adapters",
          .description = R"(Runs CMD and its children on a private fabric of emulated adapters, with
Fauxband's libraries and a dat.conf that names the devices. Device N has the
address 127.0.0.(N+1), or on host H 127.0.H.(N+1); `fauxband on` puts a
program on a host. Signals are passed on, and the exit status is CMD's.
A fault rule is KIND key=value ..., such as: --fault 'drop op=ack rate=5%'
With --deterministic, one seed gives the same run every time. With --wire, it
reaches other machines and containers; without, nothing leaves this one.)",
          .options = RunOptions(),
          .operands = {{"CMD", Operand::kProgram}},
          .run = RunProgram};
}

}  // namespace fauxband::cli
