// The words for waiting and for background work, on the real clock and in virtual time alike.

#pragma once

#include <functional>

#include "base/time.h"

namespace fauxband {

enum class Wakeup {
  kNotified,
  kTimedOut,
  kInterrupted,  // By a signal handler.
  kStuck,        // In a simulation: nothing is left that could end the wait.
};

// Does background work, and returns when it next wants to be called at the latest.
using ServiceFunction = std::function<Time()>;

// Calls a ServiceFunction at the time that it asked for, and after Request(). Calls never overlap,
// and are made with no lock held.
//
// Destroying it waits for a running call, unless done from within that call.
class Service {
 public:
  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  // Thread-safe.
  virtual void Request() = 0;
};

}  // namespace fauxband
