#include "base/guarded_fd.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/shortage.h"

namespace fauxband {
namespace {

// Leaves the lower half of what select(2) can watch to the program.
constexpr rlim_t kFirstHiddenNumber = 512;

// Every eventfd and epoll descriptor has the same inode, so ours are marked. The mark is the signal
// for O_ASYNC, which they never use.
int NextMark() {
  static constinit std::atomic<unsigned> count = 0;
  return SIGRTMAX - static_cast<int>(count++ % (SIGRTMAX - SIGRTMIN));
}

}  // namespace

GuardedFd GuardedFd::Hide(UniqueFd fd) {
  if (!fd.valid()) return {};
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  for (const rlim_t least : {std::min(limit.rlim_cur / 2, kFirstHiddenNumber), rlim_t{0}}) {
    const int wanted = std::max(static_cast<int>(least), STDERR_FILENO + 1);
    if (fd.get() >= wanted) break;
    UniqueFd moved(fcntl(fd.get(), F_DUPFD_CLOEXEC, wanted));
    if (moved.valid()) return GuardedFd(std::move(moved));
  }
  return GuardedFd(std::move(fd));
}

GuardedFd::GuardedFd(UniqueFd fd) : fd_(fd.release()) {
  if (!valid()) return;
  RetryShortage([&] { return fcntl(fd_, F_SETSIG, NextMark()); });
  identity_ = IdentityOf(fd_);
}

GuardedFd::~GuardedFd() {
  const GuestScope guest;
  if (const int fd = get(); fd >= 0) close(fd);
}

int GuardedFd::get() const {
  const int fd = fd_;
  if (fd < 0 || IdentityOf(fd) == identity_) return fd;
  return fd_ = -1;
}

GuardedFd::Identity GuardedFd::IdentityOf(int fd) {
  struct stat status = {};
  if (RetryShortage([&] { return fstat(fd, &status); }) != 0) return {};
  // No two sockets have one inode, which saves a doorbell the second call.
  const int mark =
      S_ISSOCK(status.st_mode) ? 0 : RetryShortage([&] { return fcntl(fd, F_GETSIG); });
  return {status.st_dev, status.st_ino, mark};
}

void GuardedFd::Swap(GuardedFd& other) noexcept {
  fd_ = other.fd_.exchange(fd_);
  std::swap(identity_, other.identity_);
}

}  // namespace fauxband
