// The subcommands. Each takes the arguments after its name, and returns the exit status.

#pragma once

#include <string>
#include <vector>

namespace fauxband::cli {

int RunCommand(const std::vector<std::string>& args);
int StatusCommand(const std::vector<std::string>& args);
int FaultCommand(const std::vector<std::string>& args);
int ExploreCommand(const std::vector<std::string>& args);
int ConformCommand(const std::vector<std::string>& args);
int DoctorCommand(const std::vector<std::string>& args);
int ProfileCommand(const std::vector<std::string>& args);

}  // namespace fauxband::cli
