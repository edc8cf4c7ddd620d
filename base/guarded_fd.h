#pragma once

#include <sys/types.h>

#include <atomic>

#include "base/unique_fd.h"

namespace fauxband {

// Owns a descriptor that outlives the call which made it. The program may close it, as daemons
// close all, and then open a file of its own under the same number. So each use first checks that
// the number still names what it did. Thread-safe.
class GuardedFd {
 public:
  // One that the program never sees. It gets a high number, which the program's next files will not
  // take between a check and the use, and which is never that of a closed stdout or stderr.
  static GuardedFd Hide(UniqueFd fd);

  GuardedFd() = default;
  explicit GuardedFd(UniqueFd fd);
  GuardedFd(GuardedFd&& other) noexcept { Swap(other); }
  GuardedFd& operator=(GuardedFd other) noexcept {
    Swap(other);
    return *this;
  }
  ~GuardedFd();

  // -1 if it is no longer ours, with which any system call fails. Costs a system call itself.
  int get() const;
  // Unchecked: to show to the program, or to poll.
  int number() const { return fd_; }
  // Whether it was made, and no check has failed since.
  bool valid() const { return fd_ >= 0; }

 private:
  struct Identity {
    bool operator==(const Identity&) const = default;

    dev_t device = 0;
    ino_t inode = 0;
    int mark = 0;
  };

  static Identity IdentityOf(int fd);
  void Swap(GuardedFd& other) noexcept;

  mutable std::atomic<int> fd_ = -1;
  Identity identity_;
};

}  // namespace fauxband
