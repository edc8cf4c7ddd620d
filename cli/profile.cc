// fauxband profile: lists, shows and imports device profiles.

#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/os.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "emu/profile/format.h"
#include "emu/profile/import.h"
#include "emu/profile/load.h"

namespace fauxband::cli {
namespace {

constexpr const char* kProfileUsage = R"(Usage: fauxband profile list
       fauxband profile show NAME|FILE
       fauxband profile import [OPTIONS] FILE

  list     Names the built-in profiles.
  show     Checks a profile, and prints it with every key.
  import   Prints a profile for the adapter that FILE describes. FILE holds the
           output of ibv_devinfo -v; - is the standard input.

)";

constexpr auto kImportOptions = std::to_array<Option>({
    {"device", "NAME", "The device to import, if FILE has several"},
    {"port", "N", "Its port (default: the first that is active)"},
});

std::string ListProfiles() {
  std::string text;
  for (const emu::BuiltinProfile& profile : emu::BuiltinProfiles()) {
    const absl::string_view comment = absl::StripPrefix(profile.text, "# ");
    absl::StrAppendFormat(&text, "%-8s %s\n", profile.name, comment.substr(0, comment.find('\n')));
  }
  return text;
}

absl::StatusOr<std::string> Import(const std::string& path,
                                   std::map<std::string, std::string> options) {
  emu::ImportChoice choice = {.device = options["device"]};
  if (options.contains("port") &&
      (!absl::SimpleAtoi(options["port"], &choice.port) || choice.port < 1)) {
    return ErrnoError(EINVAL, "--port: expected a number from 1, not \"%s\"", options["port"]);
  }
  FAUX_ASSIGN_OR_RETURN(const std::string devinfo,
                        ReadSmallFile(path == "-" ? "/dev/stdin" : path, emu::kMaxProfileSize));
  return emu::ImportProfile(devinfo, path == "-" ? "standard input" : path, choice);
}

absl::StatusOr<std::string> ProfileOutput(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const Arguments arguments, ParseArguments(args, kImportOptions));
  if (arguments.help) return kProfileUsage + DescribeOptions(kImportOptions);
  const std::vector<std::string>& words = arguments.operands;
  if (words.size() == 2 && words[0] == "import") return Import(words[1], arguments.options);
  if (!arguments.options.empty()) {
    return ErrnoError(EINVAL, "--%s is for: profile import FILE", arguments.options.begin()->first);
  }
  if (words.size() == 1 && words[0] == "list") return ListProfiles();
  if (words.size() == 2 && words[0] == "show") {
    FAUX_ASSIGN_OR_RETURN(const emu::Profile profile, emu::LoadProfile(words[1]));
    return emu::FormatProfile(profile);
  }
  return ErrnoError(EINVAL, "expected profile list, profile show NAME|FILE or profile import FILE");
}

}  // namespace

absl::StatusOr<int> ProfileCommand(const std::vector<std::string>& args) {
  FAUX_ASSIGN_OR_RETURN(const std::string output, ProfileOutput(args));
  return Print(output);
}

}  // namespace fauxband::cli
