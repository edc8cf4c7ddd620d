#include "emu/checks/options.h"

#include "base/text.h"

namespace fauxband::emu {

absl::StatusOr<DiagnosticOptions> DiagnosticOptionsFrom(const SettingSource& source) {
  DiagnosticOptions options = {.findings_fail_the_run = true,
                               .pcap = source(kPcapVariable).text,
                               .trace = source(kTraceVariable).text};
  FAUX_RETURN_IF_ERROR(ReadSetting(source, kQuietVariable, ParseSwitch, options.quiet));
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
