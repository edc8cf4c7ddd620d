// Where a run departs from letting each thread run until it waits.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "base/time.h"

namespace fauxband::lockstep {

// A thread loses the CPU at one of its switch points. It is written as 1.2@17, or as 1.2@17+2ms.
struct Preemption {
  // The command's first thread is 1, and the second thread or process that it starts is 1.2.
  std::string thread;
  // Each thread counts its own, from 1 at its start.
  uint64_t point;
  // If 0, it only goes behind the threads that are ready.
  Time stall;
};

struct Schedule {
  enum class Policy : uint8_t {
    // Only the preemptions below.
    kListed,
    // The seed picks some, with no stall.
    kSwitches,
    // The same, and some with one.
    kStalls,
  };

  Policy policy = Policy::kSwitches;
  std::vector<Preemption> preemptions;
};

// Reads in-turn, switches, stalls, or preemptions with commas between them.
absl::StatusOr<Schedule> ParseSchedule(absl::string_view text);
std::string ScheduleText(const Schedule& schedule);

}  // namespace fauxband::lockstep
