// What a library that is a guest in someone else's process needs from the system.

#pragma once

#include <poll.h>

#include <csignal>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/guarded_fd.h"
#include "base/status.h"
#include "base/time.h"
#include "base/unique_fd.h"

namespace fauxband {

// Writes "fauxband: `message`" as one line on stderr. Leaves errno alone.
void Report(absl::string_view message);

// While this lives, a write to a closed pipe or past `ulimit -f` fails, and raises no signal that
// would end the program. Leaves errno alone.
class NoWriteSignals {
 public:
  NoWriteSignals();
  NoWriteSignals(const NoWriteSignals&) = delete;
  NoWriteSignals& operator=(const NoWriteSignals&) = delete;
  ~NoWriteSignals();

 private:
  // Those that the thread had not blocked itself.
  sigset_t blocked_;
};

// Starts a thread that takes none of the program's signals. `name` has at most 15 characters.
absl::StatusOr<std::thread> StartQuietThread(const char* name, std::function<void()> body);

// How many of those are running, of the ones that this library has started.
int QuietThreadCount();

// Reads a whole file, and refuses one that is longer than `max_size` without reading it all. A pipe
// has two seconds to get a writer. It or a terminal must end within `patience`.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path, size_t max_size,
                                          Time patience = std::chrono::seconds(10));
// Replaces what a file holds. A pipe must get a reader within `patience`.
absl::Status WriteFile(const std::string& path, absl::string_view content,
                       Time patience = std::chrono::seconds(10));

// Pointers into `args`, and a null one, as exec takes them.
std::vector<char*> ArgumentVector(std::vector<std::string>& args);

// poll(2) with a deadline on the real clock.
int PollUntil(std::span<pollfd> descriptors, Time deadline);

// A descriptor that polls readable from Raise() until Clear(). Thread-safe.
class EventFlag {
 public:
  static absl::StatusOr<EventFlag> Create();

  int fd() const { return fd_.number(); }
  void Raise() const;
  void Clear() const;

 private:
  explicit EventFlag(GuardedFd fd) : fd_(std::move(fd)) {}

  GuardedFd fd_;
};

// gettid(), which glibc has only from 2.30.
pid_t ThreadId();

// Whether the calling thread has one of the CAP_* of <linux/capability.h>.
bool HasCapability(int capability);

}  // namespace fauxband
