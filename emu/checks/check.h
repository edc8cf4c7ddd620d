// The checks by name, and how a finding reaches the exit status.

#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/status.h"

namespace fauxband::emu {

enum class Check : uint8_t {
  kBufferChanged,
  kEarlyDeregister,
  kCqSize,
  kUnsignalled,
  kSleepUnarmed,
  kSleepNonEmpty,
  kUnackedEvents,
  kRnr,
  kLateListen,
  kPrivateData,
  kLeak,
};

// Indexed by IndexOf.
using Checks = std::bitset<static_cast<size_t>(Check::kLeak) + 1>;

constexpr size_t IndexOf(Check check) { return static_cast<size_t>(check); }
const char* NameOf(Check check);
// "rnr, leak"
std::string NamesOf(Checks checks);

// A list such as "leak,rnr", "all,-rnr" or "-rnr", which means the same.
absl::StatusOr<Checks> ParseChecks(absl::string_view list);

inline constexpr int kExitFindings = 86;

// Tells the `fauxband run` that this process is under, at once, since the process may be killed.
// If there is none, the process's own exit status will be kExitFindings. Thread-safe.
void FailTheRun(Check check);
// For `fauxband run`: the checks that its processes have named.
Checks FindingsIn(const std::string& run_folder);

}  // namespace fauxband::emu
