#include "emu/checks/options.h"

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"

namespace fauxband::emu {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

absl::StatusOr<bool> Switch(const char* name) {
  const std::string text = Variable(name);
  bool on = false;
  if (text.empty() || absl::SimpleAtob(text, &on)) return on;
  return ErrnoError(EINVAL, "%s: expected 0 or 1, not \"%s\"", name, absl::CHexEscape(text));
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
