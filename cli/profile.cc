// fauxband profile: lists, shows and imports device profiles.

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/output.h"
#include "emu/profile/format.h"
#include "emu/profile/import.h"
#include "emu/profile/load.h"

namespace fauxband::cli {
namespace {

absl::StatusOr<int> ListProfiles(const Arguments& /*arguments*/) {
  std::string text;
  for (const emu::BuiltinProfile& profile : emu::BuiltinProfiles()) {
    const absl::string_view comment = absl::StripPrefix(profile.text, "# ");
    absl::StrAppendFormat(&text, "%-14s %s\n", profile.name, comment.substr(0, comment.find('\n')));
  }
  return Print(text);
}

absl::StatusOr<int> ShowProfile(const Arguments& arguments) {
  FAUX_ASSIGN_OR_RETURN(const emu::Profile profile, emu::LoadProfile(arguments.operands()[0]));
  return Print(emu::FormatProfile(profile));
}

absl::StatusOr<int> ImportDevinfo(const Arguments& arguments) {
  emu::ImportChoice choice = {.device = arguments.Get("device")};
  const std::string port = arguments.Get("port");
  if (!port.empty() && (!absl::SimpleAtoi(port, &choice.port) || choice.port < 1)) {
    return ErrnoError(EINVAL, "--port: expected a number from 1, not \"%s\"", port);
  }
  const std::string& path = arguments.operands()[0];
  FAUX_ASSIGN_OR_RETURN(
      const std::string devinfo,
      ReadSmallFile(path == "-" ? "/dev/stdin" : path, emu::kMaxProfileSize, /*patience=*/kNever));
  FAUX_ASSIGN_OR_RETURN(const std::string profile,
                        emu::ImportProfile(devinfo, path == "-" ? "standard input" : path, choice));
  return Print(profile);
}

}  // namespace

Command ProfileCommand() {
  return {.name = "profile",
          .summary = "List, show and import device profiles",
          .actions = {
              {.name = "list", .summary = "Names the built-in profiles.", .run = ListProfiles},
              {.name = "show",
               .summary = "Checks a profile, and prints it with every key.",
               .operands = {{.name = "NAME|FILE", .suggestions = BuiltinProfileNames}},
               .run = ShowProfile},
              {.name = "import",
               .summary = "Prints a profile for the adapter that FILE describes. FILE holds the\n"
                          "output of ibv_devinfo -v; - is the standard input.",
               .options = {{.name = "device",
                            .value_name = "NAME",
                            .help = "The device to import, if FILE has several. NAME#2 is the "
                                    "second of that name.",
                            .is_abbreviable = true},
                           {.name = "port",
                            .value_name = "N",
                            .help = "Its port (default: the first that is active)",
                            .is_abbreviable = true}},
               .operands = {{"FILE"}},
               .run = ImportDevinfo},
          }};
}

}  // namespace fauxband::cli
