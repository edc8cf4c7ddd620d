#include "emu/checks/options.h"

#include "base/text.h"

namespace fauxband::emu {

absl::StatusOr<DiagnosticOptions> DiagnosticOptionsFrom(const SettingSource& source) {
  DiagnosticOptions options = {.findings_fail_the_run = true,
                               .pcap = source(kPcapVariable).text,
                               .trace = source(kTraceVariable).text};
  FAUX_ASSIGN_OR_RETURN(const ExplainMode mode, ExplainModeFrom(source));
  options.quiet = mode == ExplainMode::kNever;
  options.explains_only_on_failure = mode == ExplainMode::kOnFailure;
  bool check_all = false;
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kCheckVariable, ParseSwitch, check_all));
  if (check_all) options.checks.set();
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kChecksVariable, ParseChecks, options.checks));
  return options;
}

absl::StatusOr<DiagnosticOptions> DiagnosticOptionsFromEnvironment() {
  return DiagnosticOptionsFrom(FromProcessEnvironment);
}

}  // namespace fauxband::emu
