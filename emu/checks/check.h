// The checks by name.

#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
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
  kTargetChanged,
  kOverlap,
  kEarlyDestroy,
  kEarlyFree,
  kStaleRegion,
  kUseAfterDestroy,
  kReadDepth,
  kSurplusAck,
  kEmptySegment,
};

// Indexed by IndexOf.
using Checks = std::bitset<static_cast<size_t>(Check::kEmptySegment) + 1>;

constexpr size_t IndexOf(Check check) { return static_cast<size_t>(check); }
const char* NameOf(Check check);
// "rnr, leak"
std::string NamesOf(Checks checks);

// In any letter case.
std::optional<Check> FindCheck(absl::string_view name);

// A list such as "leak,rnr", "all,-rnr" or "-rnr", which means the same.
absl::StatusOr<Checks> ParseChecks(absl::string_view list);

}  // namespace fauxband::emu
