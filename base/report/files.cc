#include "base/report/files.h"

#include <unistd.h>

#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/os.h"

namespace fauxband {

absl::Status CheckReportPaths(const std::vector<ReportFile>& reports,
                              const std::vector<NamedFile>& others) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto resolve = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  std::map<fs::path, std::string> taken;
  for (const NamedFile& file : others) {
    if (!file.path.empty()) taken[resolve(file.path)] = file.option;
  }
  for (const ReportFile& file : reports) {
    if (file.path.empty()) continue;
    const std::string what = absl::StrCat(file.option, ": cannot write ", file.path);
    const fs::path path = resolve(file.path);
    if (fs::is_directory(file.path, ignored)) return ErrnoError(EISDIR, "%s: it is a folder", what);
    const bool exists = fs::exists(file.path, ignored);
    if (access(exists ? file.path.c_str() : (path.parent_path() / ".").c_str(), W_OK) != 0) {
      return LastSystemError(what);
    }
    if (exists && !fs::is_regular_file(file.path, ignored)) continue;
    if (const auto [other, added] = taken.emplace(path, file.option); !added) {
      return ErrnoError(EINVAL, "%s: %s names it too", what, other->second);
    }
  }
  return absl::OkStatus();
}

absl::Status WriteReports(const std::vector<ReportFile>& reports) {
  absl::Status status;
  for (const ReportFile& file : reports) {
    if (!file.path.empty()) status.Update(WriteFile(file.path, file.render()));
  }
  return status;
}

}  // namespace fauxband
