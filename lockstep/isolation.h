// Namespaces, which make a run's pids and ports the same each time.

#pragma once

#include <sys/types.h>

#include "base/status.h"

namespace fauxband::lockstep {

// Forks a child that is the first process of a PID namespace, with its own /proc and System V
// objects, and that dies with its parent. Returns as fork does. An error, such as where user
// namespaces are forbidden, leaves the caller as it was. The caller must have one thread.
absl::StatusOr<pid_t> ForkIntoNamespaces();

// Moves the caller to a network that has only loopback, on which this machine's IPv4 addresses work
// too. TCP there waits for no real timer. It needs the capabilities that the above gives.
bool EnterOwnNetwork();

}  // namespace fauxband::lockstep
