// fauxband conform: sets the emulator up, and then becomes the conformance suite.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/emulator_options.h"
#include "cli/installation.h"

namespace fauxband::cli {
namespace {

// Reserved for documentation. To the emulator it is only a name, so nothing is sent to it.
constexpr const char* kNoEmulatedHost = "203.0.113.1";

// Removes each `option` VALUE and `option`=VALUE from `args`, and gives the last value. The suite
// parses the rest, so this needs to know none of its options.
absl::StatusOr<std::optional<std::string>> TakeOption(std::vector<std::string>& args,
                                                      const std::string& option) {
  std::optional<std::string> value;
  std::vector<std::string> rest;
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].starts_with(option + "=")) {
      value = args[i].substr(option.size() + 1);
    } else if (args[i] == option) {
      value = ++i < args.size() ? args[i] : "";
    } else {
      rest.push_back(args[i]);
    }
  }
  if (value == "") return ErrnoError(EINVAL, "%s needs a value", option);
  args = std::move(rest);
  return value;
}

// The file lives in memory and is inherited, so nothing is left to remove afterwards.
absl::StatusOr<UniqueFd> ExportDatConf(const std::string& text) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd file, MemoryFile(text));
  fcntl(file.get(), F_SETFD, 0);
  setenv("DAT_OVERRIDE", absl::StrCat("/proc/self/fd/", file.get()).c_str(), 1);
  return file;
}

// Returns only if it fails.
absl::Status BecomeSuite(std::vector<std::string> args) {
  FAUX_ASSIGN_OR_RETURN(const auto profile, TakeOption(args, "--profile"));
  FAUX_ASSIGN_OR_RETURN(const auto chosen_ia, TakeOption(args, "--ia"));
  Arguments own;
  if (profile.has_value()) own.options["profile"] = *profile;
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings, ExportEmulatorOptions(own));
  FAUX_ASSIGN_OR_RETURN(const std::string libraries, LibraryFolder());

  const std::vector<std::string> emulated = emu::DeviceNames(settings);
  const std::string ia = chosen_ia.value_or(emulated.front());
  FAUX_ASSIGN_OR_RETURN(auto unreachable, TakeOption(args, "--unreachable"));
  UniqueFd dat_conf;
  if (std::ranges::count(emulated, ia) > 0) {
    unsetenv(emu::kFabricVariable);
    unreachable = unreachable.value_or(kNoEmulatedHost);
    FAUX_ASSIGN_OR_RETURN(dat_conf, ExportDatConf(EmulatorDatConf(settings, libraries)));
  } else if (profile.has_value()) {
    Report(absl::StrCat("--profile affects ", ia, " only if dat.conf maps it to the emulator"));
  }
  const std::string suite = libraries + "/fauxband-conformance";
  if (unreachable.has_value()) args.insert(args.begin(), {"--unreachable", *unreachable});
  args.insert(args.begin(), {suite, "--ia", ia});
  execv(suite.c_str(), ArgumentVector(args).data());
  return LastSystemError("cannot run " + suite);
}

}  // namespace

absl::StatusOr<int> ConformCommand(const std::vector<std::string>& args) {
  return BecomeSuite(args);
}

}  // namespace fauxband::cli
