#include "emu/checks/options.h"

#include "base/environment.h"
#include "base/text.h"

namespace fauxband::emu {
namespace {

absl::StatusOr<bool> Switch(const char* name) {
  const std::string text = Variable(name);
  const absl::StatusOr<bool> on = text.empty() ? false : ParseSwitch(text);
  return on.ok() ? on : ErrnoError(EINVAL, "%s: %s", name, on.status().message());
}

}  // namespace

absl::StatusOr<DiagnosticOptions> DiagnosticOptionsFromEnvironment() {
  DiagnosticOptions options = {.findings_fail_the_run = true,
                               .pcap = Variable(kPcapVariable),
                               .trace = Variable(kTraceVariable)};
  FAUX_ASSIGN_OR_RETURN(options.quiet, Switch(kQuietVariable));
  FAUX_ASSIGN_OR_RETURN(const bool check_all, Switch(kCheckVariable));
  if (check_all) options.checks.set();
  if (const std::string list = Variable(kChecksVariable); !list.empty()) {
    const absl::StatusOr<Checks> chosen = ParseChecks(list);
    if (!chosen.ok()) {
      return ErrnoError(EINVAL, "%s: %s", kChecksVariable, chosen.status().message());
    }
    options.checks = *chosen;
  }
  return options;
}

}  // namespace fauxband::emu
