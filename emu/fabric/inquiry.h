// Questions for the members of a shared fabric, from a process that is not one. The answer goes
// into a file in memory, so a member never waits for the one who asked.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace fauxband::emu {

// Above the number of any member.
enum class Inquiry : uint32_t {
  kStatus = 0x10000,
  // See Faults::ReloadLiveRules.
  kFaults,
};

struct Answer {
  uint32_t member;
  // Nothing if the member did not answer in time, as when it is stopped.
  std::optional<std::string> text;
};

// One answer for each member, by number. Waits two seconds at most.
absl::StatusOr<std::vector<Answer>> Inquire(const std::string& folder, Inquiry inquiry);

// For the member. Refuses a file that could make it wait.
void WriteAnswer(int file, const std::string& text);

}  // namespace fauxband::emu
