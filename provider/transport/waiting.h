// How the core waits. It goes through the transport so that it also runs in virtual time.

#pragma once

#include <cstdint>
#include <functional>

#include "base/time.h"
#include "provider/transport/resources.h"

namespace fauxband::transport {

enum class Wakeup {
  kNotified,
  kTimedOut,
  kInterrupted,  // By a signal handler.
  kStuck,        // In a simulation: nothing is left that could end the wait.
};

// What to call when a consumer has polled and found nothing: it lets virtual time pass, or another
// process run. No lock of the core's is held, so it may overlap other calls, and outlive its
// device.
struct Idler {
  // True if it did, so that much time may have passed.
  bool (*function)(void* argument);
  void* argument;
};

// Lets threads sleep until another notifies them. Thread-safe, and may outlive its device.
class Notifier : public Resource {
 public:
  // Read this before releasing the lock that guards the awaited condition, so that no
  // notification between the release and Wait() is missed.
  virtual uint32_t epoch() const = 0;
  virtual Wakeup Wait(uint32_t epoch, Time deadline) = 0;
  virtual void NotifyAll() = 0;
};

// Does the core's background work, and returns when it next wants to be called at the latest.
using ServiceFunction = std::function<Time()>;

// Calls a ServiceFunction: at the time it asked for, after Request(), when the device has an event
// and when an armed CQ fires. Calls never overlap and hold no lock of the transport's.
//
// Destroying it waits for a running call, unless done from within that call.
class Service : public Resource {
 public:
  // Thread-safe.
  virtual void Request() = 0;
};

}  // namespace fauxband::transport
