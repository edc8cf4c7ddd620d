// One command on a fabric, from setting up to clearing away. `run` does it once, `explore` often.

#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/status.h"
#include "cli/arguments.h"

namespace fauxband::cli {

// As timeout(1) gives it.
inline constexpr int kExitTimedOut = 124;

// Trivially copyable.
struct Outcome {
  // What killed the command, or the program that it ran if it is a script.
  std::optional<int> signal() const;

  // As a shell gives it.
  int status;
  bool timed_out;
  // The highest number that one of its processes had on the fabric.
  uint32_t processes;
  // Of the last rule.
  uint64_t firings;
  std::array<char, 32> failed_call;
};

// For a process with one thread, which exits soon afterwards. It changes the environment.
// The options are kEmulatorOptions, and the operands are the command.
absl::StatusOr<Outcome> Launch(const Arguments& arguments);

// Makes the folder if it is missing, and checks that it is private.
absl::Status PrepareNamedFabric(const std::string& folder);

}  // namespace fauxband::cli
