#pragma once

#include <csignal>

namespace fauxband::lockstep {

// While this lives, rdtsc and cpuid trap in this process as they do in the run, and a handler
// executes them. Otherwise the kernel would change both settings at each switch between us and a
// thread, which in a virtual machine makes the switch six times as slow.
class MatchedTraps {
 public:
  MatchedTraps();
  MatchedTraps(const MatchedTraps&) = delete;
  MatchedTraps& operator=(const MatchedTraps&) = delete;
  ~MatchedTraps();

 private:
  struct sigaction replaced_ = {};
};

}  // namespace fauxband::lockstep
