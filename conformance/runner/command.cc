#include "conformance/runner/command.h"

namespace fauxband::conformance {

Command SuiteCommand() {
  return {.name = "conform",
          .summary = "Run the DAT conformance suite",
          .description = R"(Checks a DAT provider against the rules of uDAPL 2.0.

The last line is "N passed, N failed, N skipped".
Exit status: 0 conforms, 1 does not, 2 could not run.)",
          .options = {
              {.name = "ia",
               .value_name = "NAME",
               .help = "The IA to test, as dat.conf names it (default: faux0)"},
              {.name = "profile",
               .value_name = "NAME|FILE",
               .help = "The emulated adapter's device profile",
               .variable = "FAUXBAND_PROFILE"},
              {.name = "unreachable",
               .value_name = "ADDRESS",
               .help = "An address that no host answers. On a real adapter, the\n"
                       "cases that need one are skipped without it"},
              {.name = "filter",
               .value_name = "PATTERNS",
               .help = "Only these cases or rules, as in 'Evd.Wait*,EP-SM-3'.\n"
                       "A pattern that starts with - leaves its cases out",
               .is_repeatable = true},
              {.name = "list", .help = "List the cases with their levels and rules; run none"},
              {.name = "expect",
               .value_name = "FILE",
               .help = "Known deviations, as lines of 'CASE: reason'"},
              {.name = "strict", .help = "Exit with 1 if an advisory case fails, too"},
              {.name = "subtypes",
               .help = "Check the subtypes of errors, which DAT mostly leaves open"},
              {.name = "junit", .value_name = "FILE", .help = "Write a JUnit XML report"},
              {.name = "json", .value_name = "FILE", .help = "Write a JSON report"},
              {.name = "html", .value_name = "FILE", .help = "Write a report as one web page"},
              {.name = "timeout",
               .value_name = "SECONDS",
               .help = "The time limit of each case (default: 30).\n"
                       "A case waits a sixth of it for any one event"},
              {.name = "verbose",
               .help = "Show every case, and known deviations in full",
               .letter = 'v'},
          }};
}

}  // namespace fauxband::conformance
