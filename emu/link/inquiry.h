// Questions for the members of a shared fabric, from a process that is not one. The answer goes
// into a file in memory, so a member never waits for the one who asked.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "emu/link/hello.h"

namespace fauxband::emu {

struct Answer {
  Member member;
  // Nothing if the member did not answer in time, as when it is stopped.
  std::optional<std::string> text;
};

// Asks every member, and gives the answer of each that `is_awaited`, by number. Each has two
// seconds for it.
absl::StatusOr<std::vector<Answer>> Inquire(
    const std::string& path, Greeting::Purpose inquiry,
    absl::FunctionRef<bool(const Member&)> is_awaited = [](const Member& /*member*/) {
      return true;
    });
// Has every member catch up with the fault rules, and does not wait for that. False if some could
// not be told yet.
bool AnnounceFaults(const std::string& path);

// The process ids of the members on `host`, but for those in a PID namespace that we cannot see.
std::vector<pid_t> PidsOfMembers(const std::string& path, HostIndex host);

// For the member. Refuses a file that could make it wait.
void WriteAnswer(int file, const std::string& text);

}  // namespace fauxband::emu
