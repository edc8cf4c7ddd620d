// The run's own pseudo-terminals, such as mpirun gives its ranks. A thread of the kernel carries
// what is written to one, at a time of its choosing, so we wait for that.

#pragma once

#include <functional>
#include <map>
#include <utility>

#include "lockstep/family.h"
#include "lockstep/outside.h"
#include "lockstep/thread.h"

namespace fauxband::lockstep {

class Terminals {
 public:
  Terminals(Family& family, Outside& outside) : family_(family), outside_(outside) {}

  // For each ioctl, at its entry.
  void BeforeControl(Thread& thread, const Call& call);
  // Calls `write`, which is true if it has written anything, and waits until that has arrived.
  void Write(Thread& thread, const OpenFile& file, const std::function<bool()>& write);

 private:
  Family& family_;
  Outside& outside_;
  // The process that has unlocked each, and its descriptor for the master.
  std::map<unsigned, std::pair<pid_t, int>> masters_;
};

}  // namespace fauxband::lockstep
