#include "conformance/runner/options.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/command_line/help.h"
#include "base/command_line/parser.h"
#include "base/socket_address.h"
#include "conformance/runner/command.h"

namespace fauxband::conformance {
namespace {

constexpr double kMinTimeout = 0.1;
constexpr double kMaxTimeout = 3600;

absl::StatusOr<double> ParseSeconds(const std::string& text) {
  double seconds = 0;
  if (absl::SimpleAtod(text, &seconds) && seconds >= kMinTimeout && seconds <= kMaxTimeout) {
    return seconds;
  }
  return ErrnoError(EINVAL, "--timeout must be from %g to %g seconds", kMinTimeout, kMaxTimeout);
}

}  // namespace

absl::StatusOr<Options> ParseOptions(const std::vector<std::string>& words) {
  const Command command = SuiteCommand();
  FAUX_ASSIGN_OR_RETURN(const Invocation invocation, ParseCommandLine(command, words));
  const Arguments& given = invocation.arguments;
  if (given.IsOn(kHelpOption.name)) return Options{.help = HelpOf(command)};
  if (given.Has("profile")) {
    return ErrnoError(EINVAL, "--profile needs \"fauxband conform\"; here, set FAUXBAND_PROFILE");
  }
  Options options = {
      .filter = absl::StrSplit(given.Get("filter"), absl::ByAnyChar(",\n"), absl::SkipEmpty()),
      .junit_path = given.Get("junit"),
      .json_path = given.Get("json"),
      .html_path = given.Get("html"),
      .expect_path = given.Get("expect"),
      .unreachable_address = given.Get("unreachable"),
      .list = given.IsOn("list"),
      .strict = given.IsOn("strict"),
      .subtypes = given.IsOn("subtypes"),
      .verbose = given.IsOn("verbose")};
  if (given.Has("ia")) options.ia_name = given.Get("ia");
  if (given.Has("timeout")) {
    FAUX_ASSIGN_OR_RETURN(options.timeout_seconds, ParseSeconds(given.Get("timeout")));
  }
  if (given.Has("filter") && options.filter.empty()) {
    return ErrnoError(EINVAL, "--filter needs a pattern");
  }
  if (given.Has("unreachable") && !SocketAddress::Parse(options.unreachable_address)) {
    return ErrnoError(EINVAL, "--unreachable: \"%s\" is not an IPv4 or IPv6 address",
                      options.unreachable_address);
  }
  return options;
}

}  // namespace fauxband::conformance
