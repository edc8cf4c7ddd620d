#pragma once

#include <atomic>
#include <cstdint>

#include "base/time.h"

namespace fauxband::stress {

struct FailingCall {
  const char* name;
  int64_t number;
  // What Linux gives when it is short of something for this call.
  int error;
};

// From now on, the `nth` such call that any thread of this process makes fails, counting from 0,
// and so do those in the `duration` after it. The process must have only one thread. `failures`
// counts them. Calls on the test's own line, and those of libc's allocator, are spared.
void FailCalls(const FailingCall& call, int nth, Time duration, std::atomic<int>& failures);

}  // namespace fauxband::stress
