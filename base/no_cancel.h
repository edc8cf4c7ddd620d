#pragma once

#include <pthread.h>

namespace fauxband {

// Disables pthread cancellation for its lifetime. Programs cancel threads that use verbs, but the
// real non-blocking calls are not cancellation points, and the emulator's work must not be cut
// short. Holding one for every post and poll would cost too much, so on those paths only the system
// calls that are cancellation points hold one.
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
