#include "base/os.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/no_cancel.h"

namespace fauxband {

void Report(absl::string_view message) {
  const NoCancel no_cancel;
  const int saved_errno = errno;
  const std::string line = absl::StrCat("fauxband: ", message, "\n");
  (void)std::fwrite(line.data(), 1, line.size(), stderr);
  errno = saved_errno;
}

absl::StatusOr<std::thread> StartQuietThread(const char* name, std::function<void()> body) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  // If SIGSEGV or SIGBUS is blocked, a fault kills the process without running the handler.
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  absl::StatusOr<std::thread> thread;
  try {
    thread = std::thread(std::move(body));
    pthread_setname_np(thread->native_handle(), name);
  } catch (const std::system_error& error) {
    thread = ErrnoError(error.code().value(), "cannot start a thread: %s", error.what());
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path, size_t max_size) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.valid()) return LastSystemError(path);
  std::string content;
  std::array<char, 16384> block;
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
    if (size < 0) return LastSystemError(path);
    if (size == 0) return content;
    content.append(block.data(), size);
    if (content.size() > max_size) {
      return ErrnoError(EFBIG, "%s: the file is larger than the limit of %d bytes", path, max_size);
    }
  }
}

std::vector<char*> ArgumentVector(std::vector<std::string>& args) {
  std::vector<char*> argv;
  argv.reserve(args.size() + 1);
  for (std::string& arg : args) argv.push_back(arg.data());
  argv.push_back(nullptr);
  return argv;
}

int PollUntil(std::span<pollfd> descriptors, Time deadline) {
  if (deadline == kNever) return ppoll(descriptors.data(), descriptors.size(), nullptr, nullptr);
  const timespec timeout = ToTimespec(std::max(deadline - MonotonicNow(), Time::zero()));
  return ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr);
}

absl::StatusOr<EventFlag> EventFlag::Create() {
  UniqueFd fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!fd.valid()) return LastSystemError("cannot create an event descriptor");
  return EventFlag(std::move(fd));
}

void EventFlag::Raise() const {
  const NoCancel no_cancel;
  eventfd_write(fd(), 1);
}

void EventFlag::Clear() const {
  eventfd_t count = 0;
  eventfd_read(fd(), &count);
}

}  // namespace fauxband
