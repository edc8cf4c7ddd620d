#include "cli/testing/process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <system_error>

#include "base/file.h"
#include "base/os.h"

namespace fauxband::cli {
namespace {

void Check(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Process::Process(Words command) : output_(MemoryFile().value()) {
  std::array<int, 2> ends{};
  Check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "socketpair");
  input_ = UniqueFd(ends[0]);
  const UniqueFd childs_end(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, childs_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output_.get(), STDERR_FILENO);
  // A test runner in the background may have left some signals ignored.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawnp(&pid_, command[0].c_str(), &files, &attributes,
                                 ArgumentVector(command).data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  Check(error == 0, command[0]);
}

Process::~Process() {
  // The process is reaped only here, so its id cannot have passed to another.
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Process::output() const {
  return ReadPart(output_.get(), 0, lseek(output_.get(), 0, SEEK_END));
}

void Process::Type(const std::string& text) const {
  Check(send(input_.get(), text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text), "send");
}

bool Process::WaitFor(const std::function<bool()>& condition) const {
  bool holds = false;
  Eventually([&] {
    int status = 0;
    const bool ended = HasEnded(&status);
    holds = condition();
    return holds || ended;
  });
  return holds;
}

bool Process::WaitForOutput(const std::string& text) const {
  return WaitFor([&] { return output().find(text) != std::string::npos; });
}

int Process::Wait() const {
  int status = kTimedOut;
  Eventually([&] { return HasEnded(&status); });
  return status;
}

bool Process::HasEnded(int* status) const {
  siginfo_t info = {};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
    return false;
  *status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
  return true;
}

}  // namespace fauxband::cli
