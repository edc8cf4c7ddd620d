// The files that --junit, --json and --html name.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband {

struct NamedFile {
  // Such as "--json".
  std::string option;
  // Empty if the user named none.
  std::string path;
};

struct ReportFile : NamedFile {
  std::function<std::string()> render;
};

// Checks, before a long run starts, that each report can be written and replaces none of the
// `others`. It opens no file, so an earlier report stays intact.
absl::Status CheckReportPaths(const std::vector<ReportFile>& reports,
                              const std::vector<NamedFile>& others);
// Writes all that it can.
absl::Status WriteReports(const std::vector<ReportFile>& reports);

}  // namespace fauxband
