#pragma once

#include <pthread.h>

#include <cerrno>

namespace fauxband {

// Hides our system calls from the program's thread: it cannot be cancelled in them, and it gets its
// errno back. A real post or poll makes no system call, so programs count on both. Holding one for
// every post and poll would cost too much, so on those paths only the system calls hold one.
class GuestScope {
 public:
  GuestScope() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  GuestScope(const GuestScope&) = delete;
  GuestScope& operator=(const GuestScope&) = delete;
  ~GuestScope() {
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = errno_;
  }

 private:
  const int errno_ = errno;
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace fauxband
