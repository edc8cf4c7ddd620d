// Questions for the members of a shared fabric, from a process that is not one. The answer goes
// into a file in memory, so a member never waits for the one who asked.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/link/hello.h"

namespace fauxband::emu {

struct Answer {
  Member member;
  // Nothing if the member did not answer in time, as when it is stopped.
  std::optional<std::string> text;
};

// One answer for each member, by number. Waits two seconds at most.
absl::StatusOr<std::vector<Answer>> Inquire(const std::string& folder, Greeting::Purpose inquiry);

// For the member. Refuses a file that could make it wait.
void WriteAnswer(int file, const std::string& text);

}  // namespace fauxband::emu
