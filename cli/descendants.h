#pragma once

#include <sys/types.h>

#include <vector>

namespace fauxband::cli {

// All that /proc shows.
std::vector<pid_t> ListProcesses();

// Makes orphans among this process's descendants its own children, so that EndDescendants()
// finds them.
void AdoptOrphans();

// Ends and reaps every descendant: SIGTERM, and SIGKILL for what is left two seconds later.
// SIGCHLD must be blocked.
void EndDescendants();

}  // namespace fauxband::cli
