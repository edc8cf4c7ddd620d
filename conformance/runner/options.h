#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband::conformance {

struct Options {
  std::string ia_name = "faux0";
  std::vector<std::string> filter;
  std::string junit_path;
  std::string json_path;
  std::string html_path;
  std::string expect_path;
  std::string unreachable_address;
  double timeout_seconds = 30;
  bool list = false;
  bool strict = false;
  bool subtypes = false;
  bool verbose = false;
  // If not empty, the user asked for this text and for nothing else.
  std::string help;
};

// `words` follow the program's name.
absl::StatusOr<Options> ParseOptions(const std::vector<std::string>& words);

}  // namespace fauxband::conformance
