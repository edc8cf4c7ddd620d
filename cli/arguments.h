// A subcommand's options: parsing them, and describing them for --help.

#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband::cli {

// The exit status when a command could not do its job, usage errors included.
inline constexpr int kExitTrouble = 2;

// --NAME VALUE or --NAME=VALUE.
struct Option {
  const char* name;
  // Null for a flag, which takes no value and reads as "1".
  const char* value_name;
  const char* help;
  // The environment variable that means the same, if there is one.
  const char* variable = nullptr;
  // If so, its values are joined, one to a line.
  bool is_repeatable = false;
};

struct Arguments {
  bool help = false;
  // By name. Of one that is not repeatable, the last counts.
  std::map<std::string, std::string> options;
  std::vector<std::string> operands;
};

enum class OptionsEnd : bool { kAtDoubleDash, kAtFirstOperand };

absl::StatusOr<Arguments> ParseArguments(std::vector<std::string> args,
                                         std::span<const Option> options,
                                         OptionsEnd end = OptionsEnd::kAtDoubleDash);

std::string DescribeOptions(std::span<const Option> options);

// These two return the exit status.
int Fail(const absl::Status& status);
int Print(const std::string& text);

}  // namespace fauxband::cli
