#include "base/child_process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/os.h"

namespace fauxband {
namespace {

// How long the parent waits for text before it checks again whether the child has ended.
constexpr Time kWhilePipesAreOpen = std::chrono::milliseconds(50);
constexpr Time kOncePipesAreClosed = std::chrono::microseconds(200);

constexpr size_t kMaxReply = size_t{64} << 10;

// A pipe from the child, and the text that the parent has kept of it.
struct Capture {
  size_t max_size;
  bool keeps_end = false;
  UniqueFd reader;
  UniqueFd writer;
  std::string text;
  bool is_cut = false;

  absl::Status Open() {
    std::array<int, 2> fds{};
    if (pipe2(fds.data(), O_CLOEXEC) != 0) return LastSystemError("cannot make a pipe");
    reader = UniqueFd(fds[0]);
    writer = UniqueFd(fds[1]);
    fcntl(reader.get(), F_SETFL, O_NONBLOCK);
    return absl::OkStatus();
  }

  // Reads once, so that a flood cannot keep the parent from its deadline. That empties the pipe.
  void Read() {
    if (!reader.valid()) return;
    const size_t kept = text.size();
    // No more room than that: callers keep the text, and each later fork would copy it.
    int waiting = 0;
    ioctl(reader.get(), FIONREAD, &waiting);
    text.resize(kept + std::max(waiting, 1));
    const ssize_t size = read(reader.get(), &text[kept], text.size() - kept);
    text.resize(kept + std::max<ssize_t>(size, 0));
    if (size == 0) reader = {};
    if (text.size() <= max_size) return;
    text.erase(keeps_end ? 0 : max_size, text.size() - max_size);
    is_cut = true;
  }
};

// noexcept, or an exception from `body` would unwind into the child's copy of the caller.
[[noreturn]] void BecomeChild(const std::function<void(int)>& body, const ChildOptions& options,
                              pid_t parent, Capture& reply, Capture& output) noexcept {
  if (!options.ends_its_descendants) setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, options.ends_its_descendants ? SIGTERM : SIGKILL);
  if (getppid() != parent) _exit(EXIT_FAILURE);
  reply.reader = {};
  output.reader = {};
  // The caller may have closed a standard descriptor, whose number the reply's pipe then took.
  const int reply_fd = fcntl(reply.writer.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int output_fd = fcntl(output.writer.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  reply.writer = {};
  output.writer = {};
  dup2(output_fd, STDOUT_FILENO);
  dup2(output_fd, STDERR_FILENO);
  close(STDIN_FILENO);
  if (open("/dev/null", O_RDONLY) != STDIN_FILENO) _exit(EXIT_FAILURE);
  // A crash must not lose what the child has printed.
  (void)std::setvbuf(stdout, nullptr, _IONBF, 0);
  body(reply_fd);
  _exit(EXIT_SUCCESS);
}

// Leaves the child unreaped, so that no other process can take its id or its group's.
bool HasEnded(pid_t child) {
  siginfo_t info = {};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// False if the deadline came first.
bool ReadUntilEnd(pid_t child, Capture& reply, Capture& output, Time deadline) {
  while (!HasEnded(child)) {
    if (MonotonicNow() >= deadline) return false;
    std::array<pollfd, 2> fds = {{{.fd = reply.reader.get(), .events = POLLIN},
                                  {.fd = output.reader.get(), .events = POLLIN}}};
    // The pipes close just before the child ends, unless a descendant of it holds them open.
    const bool are_open = reply.reader.valid() || output.reader.valid();
    const Time wait = are_open ? kWhilePipesAreOpen : kOncePipesAreClosed;
    PollUntil(fds, std::min(deadline, MonotonicNow() + wait));
    reply.Read();
    output.Read();
  }
  return true;
}

}  // namespace

absl::StatusOr<ChildResult> RunInChild(const std::function<void(int reply_fd)>& body,
                                       const ChildOptions& options) {
  Capture reply = {.max_size = kMaxReply};
  Capture output = {.max_size = options.max_output, .keeps_end = options.keeps_end_of_output};
  FAUX_RETURN_IF_ERROR(reply.Open());
  FAUX_RETURN_IF_ERROR(output.Open());

  // Our own parent may have left SIGCHLD ignored, which makes the kernel discard exit statuses.
  (void)std::signal(SIGCHLD, SIG_DFL);
  (void)std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) BecomeChild(body, options, parent, reply, output);
  // Both sides make the group, so that it exists whichever runs first.
  if (!options.ends_its_descendants) setpgid(child, child);
  reply.writer = {};
  output.writer = {};

  const Time deadline = options.time_limit == kNever ? kNever : MonotonicNow() + options.time_limit;
  const bool in_time = ReadUntilEnd(child, reply, output, deadline);
  if (!options.ends_its_descendants) kill(-child, SIGKILL);
  kill(child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  reply.Read();
  output.Read();
  return ChildResult{.reply = std::move(reply.text),
                     .output = std::move(output.text),
                     .output_is_cut = output.is_cut,
                     .timed_out = !in_time,
                     .signal = in_time && WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                     .exit_status = in_time && WIFEXITED(status) ? WEXITSTATUS(status) : 0};
}

}  // namespace fauxband
