// The locks of the drop-in libraries, in the order in which they may be taken.

#pragma once

#include <pthread.h>

#include <mutex>

#include "emu/emulator.h"

namespace fauxband::dropin {

// These two guard tables of the whole process. A forked child finds them free.
std::mutex& CmMutex();
std::mutex& ObjectsMutex();

// Programs cancel threads that use verbs. The real calls that do not block are no cancellation
// points, and the emulator's work must not be cut short.
class NoCancel {
 public:
  NoCancel() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  NoCancel(const NoCancel&) = delete;
  NoCancel& operator=(const NoCancel&) = delete;
  ~NoCancel() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

// The emulator's lock. It also guards whatever the emulator's callbacks touch.
class EmulatorLock {
 public:
  explicit EmulatorLock(emu::Emulator& emulator) : call_(emulator) {}

 private:
  NoCancel no_cancel_;
  emu::Emulator::Call call_;
};

}  // namespace fauxband::dropin
