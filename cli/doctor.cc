// fauxband doctor: says which devices and dat.conf entries work on this machine, and why not.

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/os.h"
#include "cli/commands.h"
#include "cli/doctor_open.h"
#include "cli/installation.h"
#include "cli/output.h"
#include "emu/settings.h"
#include "emu/sysfs/tree.h"
#include "registry/dat_conf.h"

namespace fauxband::cli {
namespace {

namespace fs = std::filesystem;
using registry::ConfEntry;

struct Port {
  std::string device;
  std::string number;
  std::string description;
};

std::vector<fs::path> SortedEntriesOf(const fs::path& folder) {
  std::error_code ignored;
  std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
  std::ranges::sort(entries);
  return entries;
}

// Gives "ACTIVE" for a file that holds "4: ACTIVE".
std::string AttributeOf(const fs::path& file) {
  constexpr size_t kPageSize = 4096;
  const std::string text = ReadSmallFile(file, kPageSize).value_or("unknown");
  const std::vector<std::string> parts = absl::StrSplit(text, ':');
  return std::string(absl::StripAsciiWhitespace(parts.back()));
}

// `fauxband run` then shows its own devices in /sys, in place of the kernel's.
bool IsInRun() { return std::getenv(emu::kSysfsVariable) != nullptr; }

// Asks the kernel, because libibverbs hides the devices that it cannot use.
std::vector<Port> FindPorts() {
  std::vector<Port> ports;
  if (IsInRun()) return ports;
  for (const fs::path& device : SortedEntriesOf("/sys/class/infiniband")) {
    for (const fs::path& port : SortedEntriesOf(device / "ports")) {
      std::string transport = AttributeOf(port / "link_layer");
      if (transport == "Ethernet") {
        transport = AttributeOf(device / "node_type") == "RNIC" ? "iWARP" : "RoCE";
      }
      ports.push_back({.device = device.filename(),
                       .number = port.filename(),
                       .description = absl::StrCat(transport, ", ", AttributeOf(port / "state"))});
    }
  }
  return ports;
}

std::string LockedMemory() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return "unlimited";
  return absl::StrCat(limit.rlim_cur / 1024,
                      " KiB; registering more fails unless `ulimit -l` is raised");
}

class Doctor {
 public:
  Doctor(std::string libraries, const emu::Settings& settings)
      : libraries_(std::move(libraries)),
        emulator_dat_conf_(EmulatorDatConf(std::array{emu::OwnHost(settings)}, libraries_)) {}

  int PrintLines() const {
    std::string text;
    for (const Port& port : ports_) {
      for (const bool thread_safe : {false, true}) {
        text += registry::FormatConfEntry(EntryFor(port, thread_safe));
      }
    }
    return Print(text + emulator_dat_conf_);
  }

  int Examine() {
    ExamineRealDevices();
    ExamineEmulatedDevices();
    const bool healthy = ExamineDatConf();
    Say("\n# dat.conf lines for these devices");
    if (output_status_ == 0) output_status_ = PrintLines();
    if (output_status_ != 0) return output_status_;
    return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
  }

 private:
  ConfEntry EntryFor(const Port& port, bool thread_safe) const {
    return {.key = {.ia_name = port.device + "-" + port.number, .thread_safe = thread_safe},
            .library = libraries_ + "/libdaplverbs.so.2",
            .provider_version = "fauxband.0.1",
            .instance_data = port.device + " " + port.number};
  }

  void ExamineRealDevices() {
    Say("RDMA devices");
    if (ports_.empty()) return Say(IsInRun() ? "  hidden by `fauxband run`" : "  none");
    for (const Port& port : ports_) {
      Check(absl::StrFormat("%s port %s (%s)", port.device, port.number, port.description),
            EntryFor(port, false));
    }
    Say("  locked memory: " + LockedMemory());
  }

  void ExamineEmulatedDevices() {
    Say("\nEmulated devices");
    for (const ConfEntry& entry : registry::ParseDatConf(emulator_dat_conf_, "").entries) {
      if (!entry.key.thread_safe) Check(entry.key.ia_name, entry);
    }
  }

  bool ExamineDatConf() {
    const std::string path = registry::DatConfPath();
    Say("\nEntries of " + Printable(path));
    const absl::StatusOr<registry::DatConf> conf = registry::ReadDatConf(path);
    if (!conf.ok()) {
      Say("  " + Printable(conf.status().message()));
      // A machine needs no dat.conf, but one that the user names must exist.
      return ErrnoOf(conf.status()) == ENOENT && std::getenv("DAT_OVERRIDE") == nullptr;
    }
    if (conf->entries.empty()) Say("  none");
    bool healthy = conf->problems.empty();
    for (const ConfEntry& entry : conf->entries) {
      healthy &= Check(absl::StrFormat("line %d, %s (%s)", entry.line, entry.key.ia_name,
                                       registry::DescribeVariant(entry.key)),
                       entry);
    }
    for (const std::string& problem : conf->problems) Say("  " + Printable(problem));
    return healthy;
  }

  bool Check(const std::string& title, const ConfEntry& entry) {
    const absl::StatusOr<std::string> address = TryToOpen(entry, libraries_);
    Say(Printable(
        address.ok() ? absl::StrCat("  ", title, ": opens, with address ", *address)
                     : absl::StrCat("  ", title, ": does not open: ", address.status().message())));
    return address.ok();
  }

  // Replaces control characters, so that dat.conf or a provider cannot send the terminal commands.
  static std::string Printable(absl::string_view text) {
    std::string shown(text);
    std::ranges::replace_if(shown, absl::ascii_iscntrl, '?');
    return shown;
  }

  // Prints each line at once, since opening the next device can take a while.
  void Say(const std::string& line) {
    if (output_status_ == 0) output_status_ = Print(line + "\n");
  }

  const std::string libraries_;
  const std::string emulator_dat_conf_;
  const std::vector<Port> ports_ = FindPorts();
  int output_status_ = 0;
};

absl::StatusOr<Doctor> MakeDoctor() {
  FAUX_ASSIGN_OR_RETURN(std::string libraries, LibraryFolder());
  FAUX_ASSIGN_OR_RETURN(const emu::Settings settings, emu::SettingsFromEnvironment());
  return Doctor(std::move(libraries), settings);
}

absl::StatusOr<int> ExamineMachine(const Arguments& /*arguments*/) {
  FAUX_ASSIGN_OR_RETURN(Doctor doctor, MakeDoctor());
  return doctor.Examine();
}

absl::StatusOr<int> PrintDatConfLines(const Arguments& /*arguments*/) {
  FAUX_ASSIGN_OR_RETURN(const Doctor doctor, MakeDoctor());
  return doctor.PrintLines();
}

}  // namespace

Command DoctorCommand() {
  return {.name = "doctor",
          .summary = "Check this machine's devices and dat.conf",
          .description = R"(Lists the RDMA devices, the emulated devices and the entries of dat.conf
($DAT_OVERRIDE, or else /etc/dat.conf). Opens each, and says why if it cannot.
Then prints dat.conf lines for the devices.

The exit status is 1 if dat.conf has a bad line or an entry that does not open.)",
          .actions = {{.name = "lines",
                       .summary = "Prints only the dat.conf lines, and opens nothing.",
                       .run = PrintDatConfLines}},
          .run = ExamineMachine};
}

}  // namespace fauxband::cli
