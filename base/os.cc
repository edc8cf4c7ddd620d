#include "base/os.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/guest_scope.h"

namespace fauxband {

namespace {

// Of one process: a forked child has none of its parent's threads.
constinit std::atomic<int> quiet_threads = 0;

__attribute__((constructor)) void ForgetThreadsInChild() {
  pthread_atfork(nullptr, nullptr, [] { quiet_threads = 0; });
}

}  // namespace

// Not through stdio, whose lock a thread of the program may hold while it waits for ours.
void Report(absl::string_view message) {
  const GuestScope guest;
  const NoWriteSignals no_signals;
  WriteAll(STDERR_FILENO, absl::StrCat("fauxband: ", Abridged(message), "\n"));
}

NoWriteSignals::NoWriteSignals() {
  sigset_t previous;
  sigemptyset(&blocked_);
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&blocked_, signal);
  pthread_sigmask(SIG_BLOCK, &blocked_, &previous);
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (sigismember(&previous, signal) == 1) sigdelset(&blocked_, signal);
  }
}

NoWriteSignals::~NoWriteSignals() {
  const GuestScope guest;
  const timespec no_wait = {};
  if (errno == EPIPE || errno == EFBIG) sigtimedwait(&blocked_, nullptr, &no_wait);
  pthread_sigmask(SIG_UNBLOCK, &blocked_, nullptr);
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
    thread = std::thread([name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      ++quiet_threads;
      body();
      --quiet_threads;
    });
  } catch (const std::system_error& error) {
    thread = ErrnoError(error.code().value(), "cannot start a thread: %s", error.what());
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return thread;
}

int QuietThreadCount() { return quiet_threads; }

absl::StatusOr<std::string> ReadSmallFile(const std::string& path, size_t max_size, Time patience) {
  constexpr size_t kBlock = 16384;
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file.valid()) return LastSystemError(path);
  const auto await_input = [&file](Time deadline) {
    std::array<pollfd, 1> readable = {{{.fd = file.get(), .events = POLLIN}}};
    return TEMP_FAILURE_RETRY(PollUntil(readable, deadline)) != 0;
  };
  const Time deadline = patience == kNever ? kNever : MonotonicNow() + patience;
  // A pipe with no writer reads as an empty file, but does not poll readable.
  const bool had_input = await_input(MonotonicNow() + std::chrono::seconds(2));
  std::string content;
  while (content.size() <= max_size) {
    const size_t known = content.size();
    content.resize(known + kBlock);
    const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), &content[known], kBlock));
    if (size < 0 && errno != EAGAIN) return LastSystemError(path);
    content.resize(known + std::max<ssize_t>(size, 0));
    if (size == 0 && (had_input || known > 0)) return content;
    if (size == 0) return ErrnoError(ENXIO, "%s: nothing writes to this pipe", path);
    if (size < 0 && !await_input(deadline)) {
      return ErrnoError(ETIMEDOUT, "%s: the file has not ended after %d s", path,
                        patience / std::chrono::seconds(1));
    }
  }
  return ErrnoError(EFBIG, "%s: the file is larger than the limit of %d bytes", path, max_size);
}

absl::Status WriteFile(const std::string& path, absl::string_view content, Time patience) {
  const std::string what = "cannot write " + path;
  constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC;
  for (const Time end = MonotonicNow() + patience;;) {
    const UniqueFd file(open(path.c_str(), kFlags | O_NONBLOCK, DEFFILEMODE));
    if (file.valid() || errno != ENXIO) {
      const bool is_written =
          file.valid() && fcntl(file.get(), F_SETFL, kFlags) == 0 && WriteAll(file.get(), content);
      return is_written ? absl::OkStatus() : LastSystemError(what);
    }
    if (MonotonicNow() >= end) return ErrnoError(ENXIO, "%s: nothing reads this pipe", what);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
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
  return EventFlag(GuardedFd(std::move(fd)));
}

void EventFlag::Raise() const {
  const GuestScope guest;
  eventfd_write(fd_.get(), 1);
}

void EventFlag::Clear() const {
  const GuestScope guest;
  eventfd_t count = 0;
  eventfd_read(fd_.get(), &count);
}

pid_t ThreadId() { return static_cast<pid_t>(syscall(SYS_gettid)); }

bool HasCapability(int capability) {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets = {};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

}  // namespace fauxband
