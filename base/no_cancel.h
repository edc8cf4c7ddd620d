#pragma once

#include <pthread.h>

namespace fauxband {

// Programs cancel threads that use verbs. The real calls that do not block are no cancellation
// points, and the emulator's work must not be cut short. This costs too much for every post and
// poll, so what they can reach holds one around each system call that is a cancellation point.
class NoCancel {
 public:
  NoCancel() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  NoCancel(const NoCancel&) = delete;
  NoCancel& operator=(const NoCancel&) = delete;
  ~NoCancel() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace fauxband
