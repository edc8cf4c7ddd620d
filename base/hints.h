// How a process that runs under the supervisor of lockstep/ tells it what no system call would.
// A program that gives no hints still runs deterministically.

#pragma once

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "base/time.h"

namespace fauxband {

// Not for users. It names a file that holds a VirtualTime, and is set only under the supervisor.
inline constexpr const char* kVirtualTimeVariable = "FAUXBAND_VIRTUAL_TIME";

// What the clocks would say, to be read without a system call.
struct VirtualTime {
  std::atomic<Time> monotonic;
  // CLOCK_REALTIME is ahead by this much.
  Time date_of_boot;
};

// No kernel has this call.
inline constexpr int kHintCall = 0xfa0b;

enum class Hint : uint8_t {
  // Threads may be switched at these two, but not at the system calls in between.
  kEnterLibrary,
  kLeaveLibrary,
  // As kLeaveLibrary, from a poll that found nothing. It is no switch point.
  kLeaveInVain,
  // The thread is polling in vain. Returns how many more polls it may make before it says so again.
  kIdle,
  // This thread stands for hardware: it runs as soon as it can, and is never held up.
  kHardwareThread,
  // The thread has just recorded a finding.
  kFinding,
  // Returns when the process with the given pid started, in nanoseconds of the monotonic clock.
  kBirthOf,
};

// Returns -1 if nobody listens, as once a debugger has taken over. Leaves errno alone.
inline int64_t GiveHint(Hint hint, int64_t argument = 0) {
  const int saved_errno = errno;
  const int64_t answer = syscall(kHintCall, static_cast<int64_t>(hint), argument);
  errno = saved_errno;
  return answer;
}

}  // namespace fauxband
