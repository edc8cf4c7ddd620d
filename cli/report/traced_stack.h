#pragma once

#include <sys/types.h>

#include <map>
#include <memory>

#include "base/call_stack.h"

struct Dwfl;

namespace fauxband::cli {

// Unwinds threads that this process traces and has stopped, with elfutils. It keeps what it has
// read of their processes, so they must not run meanwhile.
class TracedStacks {
 public:
  // From the program's call into libc or our libraries outwards. Empty for a thread of our own.
  CallStack Of(pid_t pid, pid_t tid);

 private:
  std::map<pid_t, std::shared_ptr<Dwfl>> sessions_;
};

}  // namespace fauxband::cli
