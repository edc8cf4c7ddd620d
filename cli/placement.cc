#include "cli/placement.h"

#include <unistd.h>

#include <filesystem>
#include <map>
#include <sstream>
#include <utility>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/os.h"
#include "cli/process_table.h"
#include "emu/link/folder.h"
#include "emu/settings.h"

namespace fauxband::cli {
namespace {

constexpr size_t kMaxFileSize = 64 << 20;

// Each line is "PID BIRTH HOST NANOSECONDS".
std::string RecordsPath(const std::string& fabric) { return fabric + "/" + emu::kPlacementsName; }

// The latest of each process, by its pid and birth.
using Records = std::map<std::pair<pid_t, int64_t>, Resident>;

Records ReadRecords(const std::string& fabric) {
  Records records;
  std::istringstream text(ReadSmallFile(RecordsPath(fabric), kMaxFileSize).value_or(""));
  Resident record = {};
  for (int64_t birth = 0, since = 0; text >> record.pid >> birth >> record.host >> since;) {
    record.since = Time(since);
    records[{record.pid, birth}] = record;
  }
  return records;
}

// The variables that a process was started with. Empty for another user's, and for one that has
// written its title over them.
SettingSource EnvironmentOf(pid_t process) {
  return
      [block =
           ReadSmallFile(absl::StrFormat("/proc/%d/environ", process), kMaxFileSize).value_or("")](
          const char* variable) -> SettingText {
        for (absl::string_view entry : absl::StrSplit(block, absl::ByChar('\0'))) {
          if (absl::ConsumePrefix(&entry, variable) && absl::ConsumePrefix(&entry, "=")) {
            return {std::string(entry), variable};
          }
        }
        return {"", variable};
      };
}

// Without regard to its parent.
std::optional<Resident> PlaceOf(const ProcessEntry& process, const Records& records,
                                const std::string& fabric, const emu::Topology& topology,
                                const ProcessControl& control) {
  std::optional<Resident> place;
  if (const auto record = records.find({process.pid, process.birth}); record != records.end()) {
    place = record->second;
  }
  const SettingSource environment = EnvironmentOf(process.pid);
  const std::string run_folder = environment(kRunFolderVariable).text;
  std::error_code ignored;
  if (run_folder.empty() ||
      !std::filesystem::equivalent(environment(emu::kFabricVariable).text, fabric, ignored)) {
    return place;
  }
  const auto host = emu::HostFrom(environment, topology).value_or(std::nullopt);
  if (!host.has_value()) return place;
  return Resident{process.pid, *host, place ? place->since : control.StartOf(process), run_folder};
}

}  // namespace

absl::Status RecordPlacement(const std::string& fabric, emu::HostIndex host) {
  const std::optional<ProcessEntry> self = FindProcess(getpid());
  // Without /proc, nobody could look for it either.
  if (!self.has_value()) return absl::OkStatus();
  return AppendLine(RecordsPath(fabric), absl::StrFormat("%d %d %d %d", self->pid, self->birth,
                                                         host, MonotonicNow().count()));
}

std::vector<Resident> ListResidents(const std::string& fabric, const emu::Topology& topology,
                                    emu::HostIndex host, const ProcessControl& control) {
  const Records records = ReadRecords(fabric);
  std::vector<Resident> residents;
  std::multimap<pid_t, ProcessEntry> unplaced_children;
  for (const ProcessEntry& process : ListProcesses()) {
    const std::optional<Resident> place = PlaceOf(process, records, fabric, topology, control);
    if (!place.has_value()) unplaced_children.emplace(process.parent, process);
    if (place.has_value() && place->host == host) residents.push_back(*place);
  }
  for (size_t next = 0; next < residents.size(); ++next) {
    const Resident parent = residents[next];
    for (auto [child, last] = unplaced_children.equal_range(parent.pid); child != last; ++child) {
      residents.push_back(
          {child->second.pid, host, control.StartOf(child->second), parent.run_folder});
    }
  }
  std::erase_if(residents, [](const Resident& resident) { return resident.pid == getpid(); });
  return residents;
}

}  // namespace fauxband::cli
