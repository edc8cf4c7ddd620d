#include "cli/emulator_options.h"

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/environment.h"
#include "emu/profile/load.h"

namespace fauxband::cli {
namespace {

// Blames the option, if that is where the bad value of a variable came from.
absl::Status InUsersWords(const absl::Status& error, const Arguments& arguments) {
  for (const Option& option : kEmulatorOptions) {
    absl::string_view cause = error.message();
    if (arguments.options.contains(option.name) &&
        absl::ConsumePrefix(&cause, absl::StrCat(option.variable, ":"))) {
      return ErrnoError(ErrnoOf(error), "--%s:%s", option.name, cause);
    }
  }
  return error;
}

absl::Status MakeAbsolute(const char* variable) {
  const std::string path = Variable(variable);
  if (path.empty()) return absl::OkStatus();
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  if (error) return ErrnoError(error.value(), "%s: %s", path, error.message());
  setenv(variable, absolute.c_str(), 1);
  return absl::OkStatus();
}

// Each process of a run reads the profile for itself, which a pipe allows only once.
absl::Status ExportProfileFile(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    return ErrnoError(EINVAL, "%s: a profile must be a regular file", path);
  }
  return MakeAbsolute(emu::kProfileVariable);
}

}  // namespace

absl::StatusOr<emu::Settings> ExportEmulatorOptions(const Arguments& arguments) {
  for (const Option& option : kEmulatorOptions) {
    const auto given = arguments.options.find(option.name);
    if (given != arguments.options.end()) setenv(option.variable, given->second.c_str(), 1);
  }
  for (const char* path : {emu::kFabricVariable, emu::kPcapVariable, emu::kTraceVariable}) {
    FAUX_RETURN_IF_ERROR(MakeAbsolute(path));
  }
  absl::StatusOr<emu::Settings> settings = emu::SettingsFromEnvironment();
  if (!settings.ok()) return InUsersWords(settings.status(), arguments);
  const std::string profile = Variable(emu::kProfileVariable);
  if (!profile.empty() && emu::FindBuiltinProfile(profile) == nullptr) {
    FAUX_RETURN_IF_ERROR(ExportProfileFile(profile));
  }
  // A file of rules is read once, here, so that all processes have the same.
  const auto append = [](std::string* out, const emu::Rule& rule) { *out += rule.text; };
  unsetenv(emu::kFaultsVariable);
  if (!settings->faults.empty()) {
    setenv(emu::kFaultVariable, absl::StrJoin(settings->faults, "; ", append).c_str(), 1);
  }
  return settings;
}

}  // namespace fauxband::cli
