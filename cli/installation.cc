#include "cli/installation.h"

#include <filesystem>
#include <set>

#include "registry/dat_conf.h"

namespace fauxband::cli {

namespace {

struct Ia {
  std::string name;
  std::string instance_data;
};

std::vector<Ia> IasOf(std::span<const emu::HostSpec> hosts) {
  std::vector<Ia> ias;
  std::set<std::string> seen;
  const auto add = [&](Ia ia) {
    if (seen.insert(ia.name).second) ias.push_back(std::move(ia));
  };
  for (const emu::HostSpec& host : hosts) {
    for (const emu::DeviceSpec& device : host.devices) add({device.name, device.name});
  }
  // Last, so that a device which is itself named like one of these keeps its name.
  for (const emu::HostSpec& host : hosts) {
    for (const emu::DeviceSpec& device : host.devices) {
      if (device.addresses.size() > 1) add({device.name + "-2", device.name + " 2"});
    }
  }
  return ias;
}

}  // namespace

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

std::string CommandFolder(const std::string& library_folder) {
  return std::filesystem::path(library_folder).parent_path().parent_path() / "bin";
}

std::vector<std::string> IaNames(std::span<const emu::HostSpec> hosts) {
  std::vector<std::string> names;
  for (const Ia& ia : IasOf(hosts)) names.push_back(ia.name);
  return names;
}

std::string EmulatorDatConf(std::span<const emu::HostSpec> hosts,
                            const std::string& library_folder) {
  std::string text;
  for (const Ia& ia : IasOf(hosts)) {
    for (const bool thread_safe : {false, true}) {
      text += registry::FormatConfEntry({.key = {.ia_name = ia.name, .thread_safe = thread_safe},
                                         .library = library_folder + "/libdaplfaux.so.2",
                                         .provider_version = "fauxband.0.1",
                                         .instance_data = ia.instance_data});
    }
  }
  return text;
}

}  // namespace fauxband::cli
