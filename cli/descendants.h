#pragma once

#include <sys/types.h>

namespace fauxband::cli {

// Makes orphans among this process's descendants its own children, so that EndDescendants()
// finds them.
void AdoptOrphans();

// Ends and reaps every descendant: SIGTERM, and SIGKILL for what is left two seconds later.
// SIGCHLD must be blocked. The child `spared` is left alone.
void EndDescendants(pid_t spared = 0);

}  // namespace fauxband::cli
