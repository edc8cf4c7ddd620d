// How the core waits. It goes through the transport so that it also runs in virtual time.

#pragma once

#include <cstdint>

#include "base/time.h"
#include "base/waiting.h"
#include "provider/transport/resources.h"

namespace fauxband::transport {

// What to call when a consumer has polled and found nothing: it lets virtual time pass, or another
// process run. No lock of the core's is held, so it may overlap other calls, and outlive its
// device.
struct Idler {
  // True if it did, so that much time may have passed.
  bool (*function)(void* argument);
  void* argument;
};

// Told when each of the consumer's calls begins and ends, while no lock of the core's is held.
struct CallObserver {
  void (*on_entry)();
  void (*on_return)();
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

}  // namespace fauxband::transport
