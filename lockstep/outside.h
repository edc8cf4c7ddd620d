// What reaches a run from outside, and so at a time that the seed does not decide.

#pragma once

#include <sys/stat.h>

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/unique_fd.h"
#include "lockstep/thread.h"

namespace fauxband::lockstep {

using FileId = std::pair<dev_t, ino_t>;

// What a thread's descriptor stands for.
struct OpenFile {
  enum class Kind : uint8_t {
    // It never waits for another thread, or is no descriptor.
    kPlain,
    kRandom,
    // A pipe, socket or terminal that the command has inherited, and whose other end is open.
    kInherited,
    // One end of a pseudo-terminal of the run's own.
    kTerminal,
    // A pipe, a socket, an eventfd or the like.
    kChannel,
  };

  Kind kind;
  FileId id;
  dev_t device;
};

class Outside {
 public:
  // Before the supervisor opens pipes of its own.
  Outside();

  OpenFile Identify(const Thread& thread, int fd) const;

  // `socket` is connected to a process that is not of the run.
  void AddSocket(const UniqueFd& socket);
  // While one is open, virtual time must not pass faster than real time.
  bool HasOpenSocket() const;

  // Why the run may not repeat, as "it read from its standard input".
  void NoteChance(const std::string& cause);
  // The same, as what the thread's program did.
  void NoteChance(const Thread& thread, absl::string_view deed);
  const std::vector<std::string>& chances() const { return chances_; }

 private:
  std::set<FileId> inherited_;
  // Those whose other end was closed at the start, so that they are as good as a file.
  std::set<FileId> complete_;
  // An epoll instance forgets a socket when that is closed.
  UniqueFd sockets_;
  bool has_unwatched_socket_ = false;
  std::vector<std::string> chances_;
};

}  // namespace fauxband::lockstep
