#include "cli/process_table.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/environment.h"
#include "base/hints.h"
#include "base/os.h"

namespace fauxband::cli {

Time ProcessControl::StartOf(const ProcessEntry& process) const {
  // /proc knows nothing of virtual time.
  if (!Variable(kVirtualTimeVariable).empty()) return Time(GiveHint(Hint::kBirthOf, process.pid));
  timespec uptime = {};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const Time boot = MonotonicNow() - std::chrono::seconds(uptime.tv_sec) - Time(uptime.tv_nsec);
  return boot + (process.birth + 1) * (Time(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK));
}

std::optional<ProcessEntry> FindProcess(pid_t pid) {
  // Of proc_pid_stat(5), counted from the end of the program's name, which may hold any text.
  constexpr size_t kParent = 1;
  constexpr size_t kStartTime = 19;
  const std::string stat = ReadSmallFile(absl::StrFormat("/proc/%d/stat", pid), 4096).value_or("");
  const std::vector<std::string> fields =
      absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ', absl::SkipEmpty());
  ProcessEntry entry = {pid};
  if (fields.size() > kStartTime && absl::SimpleAtoi(fields[kParent], &entry.parent) &&
      absl::SimpleAtoi(fields[kStartTime], &entry.birth)) {
    return entry;
  }
  return std::nullopt;
}

std::vector<ProcessEntry> ListProcesses() {
  std::vector<ProcessEntry> processes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    pid_t pid = 0;
    if (!absl::SimpleAtoi(entry->path().filename().string(), &pid)) continue;
    if (const std::optional<ProcessEntry> process = FindProcess(pid)) processes.push_back(*process);
  }
  return processes;
}

}  // namespace fauxband::cli
