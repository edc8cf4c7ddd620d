#include "conformance/runner/options.h"

#include <arpa/inet.h>

#include <CLI/CLI.hpp>

namespace fauxband::conformance {
namespace {

constexpr double kMinTimeout = 0.1;
constexpr double kMaxTimeout = 3600;

std::string NotEmpty(const std::string& value) { return value.empty() ? "is empty" : ""; }

std::string IsAddress(const std::string& value) {
  in6_addr address = {};
  const bool valid = inet_pton(AF_INET, value.c_str(), &address) == 1 ||
                     inet_pton(AF_INET6, value.c_str(), &address) == 1;
  return valid ? "" : "\"" + value + "\" is not an IPv4 or IPv6 address";
}

}  // namespace

absl::StatusOr<Options> ParseOptions(int argc, const char* const* argv) {
  Options options;
  std::string profile;
  CLI::App app("Checks a DAT provider against the rules of uDAPL 2.0.", "fauxband conform");
  app.get_formatter()->column_width(28);
  app.footer(
      "The last line is \"N passed, N failed, N skipped\".\n"
      "Exit status: 0 conforms, 1 does not, 2 could not run.");
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    return app.add_option(name, value, help)->type_name(type)->check(NotEmpty);
  };
  add("--ia", options.ia_name, "NAME", "The IA to test, as dat.conf names it (default: faux0)");
  add("--profile", profile, "NAME|FILE", "The emulated adapter's device profile");
  app.add_option("--filter", options.filter,
                 "Only these cases or rules, as in 'Evd.Wait*,EP-SM-3'.\n"
                 "A pattern that starts with - leaves its cases out")
      ->type_name("PATTERNS")
      ->allow_extra_args(false)
      ->delimiter(',');
  app.add_flag("--list", options.list, "List the cases with their levels and rules; run none");
  add("--expect", options.expect_path, "FILE", "Known deviations, as lines of 'CASE: reason'");
  app.add_flag("--strict", options.strict, "Exit with 1 if an advisory case fails, too");
  app.add_flag("--subtypes", options.subtypes,
               "Check the subtypes of errors, which DAT mostly leaves open");
  add("--junit", options.junit_path, "FILE", "Write a JUnit XML report");
  add("--json", options.json_path, "FILE", "Write a JSON report");
  add("--html", options.html_path, "FILE", "Write a report as one web page");
  app.add_option("--timeout", options.timeout_seconds,
                 "The time limit of each case (default: 30).\n"
                 "A case waits a sixth of it for any one event")
      ->type_name("SECONDS");
  add("--unreachable", options.unreachable_address, "ADDRESS",
      "An address that no host answers. On a real adapter, the\n"
      "cases that need one are skipped without it")
      ->check(IsAddress);
  app.add_flag("-v,--verbose", options.verbose, "Show every case, and known deviations in full");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    options.help = app.help();
    return options;
  } catch (const CLI::Error& error) {
    return ErrnoError(EINVAL, "%s; see fauxband conform --help", error.what());
  }
  if (!profile.empty()) {
    return ErrnoError(EINVAL, "--profile needs \"fauxband conform\"; here, set FAUXBAND_PROFILE");
  }
  const bool in_range =
      options.timeout_seconds >= kMinTimeout && options.timeout_seconds <= kMaxTimeout;
  if (!in_range) {
    return ErrnoError(EINVAL, "--timeout must be from %g to %g seconds", kMinTimeout, kMaxTimeout);
  }
  return options;
}

}  // namespace fauxband::conformance
