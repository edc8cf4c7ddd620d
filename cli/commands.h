// The subcommands. Each takes the arguments after its name, and returns the exit status or what
// kept it from doing its job.

#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband::cli {

absl::StatusOr<int> RunCommand(const std::vector<std::string>& args);
absl::StatusOr<int> StatusCommand(const std::vector<std::string>& args);
absl::StatusOr<int> FaultCommand(const std::vector<std::string>& args);
absl::StatusOr<int> ExploreCommand(const std::vector<std::string>& args);
absl::StatusOr<int> ConformCommand(const std::vector<std::string>& args);
absl::StatusOr<int> DoctorCommand(const std::vector<std::string>& args);
absl::StatusOr<int> ProfileCommand(const std::vector<std::string>& args);

}  // namespace fauxband::cli
