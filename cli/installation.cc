#include "cli/installation.h"

#include <filesystem>

#include "registry/dat_conf.h"

namespace fauxband::cli {

absl::StatusOr<std::string> LibraryFolder() {
  std::error_code error;
  const std::filesystem::path command = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return ErrnoError(error.value(), "cannot read /proc/self/exe: %s", error.message());
  std::string folder = command.parent_path().parent_path() / "lib/fauxband";
  if (!std::filesystem::is_directory(folder, error)) {
    return ErrnoError(
        ENOENT, "%s is missing; move an installation as a whole, or link to its command", folder);
  }
  // Neither LD_LIBRARY_PATH nor dat.conf can quote these characters.
  if (folder.find_first_of(":;\r\n") != std::string::npos) {
    return ErrnoError(EINVAL, "%s: install in a path without a colon, semicolon or line break",
                      folder);
  }
  return folder;
}

std::string EmulatorDatConf(const emu::Settings& settings, const std::string& library_folder) {
  std::string text;
  for (const std::string& name : emu::DeviceNames(settings)) {
    for (const bool thread_safe : {false, true}) {
      text += registry::FormatConfEntry({.key = {.ia_name = name, .thread_safe = thread_safe},
                                         .library = library_folder + "/libdaplfaux.so.2",
                                         .provider_version = "fauxband.0.1",
                                         .instance_data = name});
    }
  }
  return text;
}

}  // namespace fauxband::cli
