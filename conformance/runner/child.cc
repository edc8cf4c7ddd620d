#include "conformance/runner/child.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "base/os.h"
#include "conformance/runner/case.h"

namespace fauxband::conformance {
namespace {

// How long to wait for a child's text before looking whether it has ended.
constexpr Time kWhileOpen = std::chrono::milliseconds(50);
constexpr Time kOnceClosed = std::chrono::microseconds(200);

// A provider may print without end. Past this much, a child's text is read and dropped.
constexpr size_t kMaxText = size_t{64} << 10;

// Lies in memory that the parent shares, so that it outlasts a crash.
struct Step {
  std::array<char, 256> what;
  std::array<char, 128> where;
};

Step* current_step = nullptr;

template <size_t kSize>
std::string TextOf(const std::array<char, kSize>& text) {
  return {text.data(), strnlen(text.data(), kSize)};
}

struct Pipe {
  UniqueFd reader;
  UniqueFd writer;
  std::string text;
  bool cut = false;

  absl::Status Open() {
    std::array<int, 2> fds{};
    if (pipe2(fds.data(), O_CLOEXEC) != 0) return LastSystemError("cannot make a pipe");
    reader = UniqueFd(fds[0]);
    writer = UniqueFd(fds[1]);
    fcntl(reader.get(), F_SETFL, O_NONBLOCK);
    return absl::OkStatus();
  }

  // Reads as much as a pipe holds, at most.
  void Read() {
    if (!reader.valid()) return;
    static std::array<char, kMaxText> buffer;
    const ssize_t size = read(reader.get(), buffer.data(), buffer.size());
    if (size == 0) reader = {};
    if (size <= 0) return;
    const size_t kept = std::min<size_t>(size, kMaxText - text.size());
    text.append(buffer.data(), kept);
    cut |= kept < static_cast<size_t>(size);
  }
};

[[noreturn]] void BecomeChild(const std::function<void(int)>& body, Pipe& messages, Pipe& output) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  messages.reader = {};
  output.reader = {};
  dup2(output.writer.get(), STDOUT_FILENO);
  dup2(output.writer.get(), STDERR_FILENO);
  setvbuf(stdout, nullptr, _IONBF, 0);
  body(messages.writer.get());
  // Not _exit: a provider's destructors, and a sanitizer's last checks, are part of the case.
  std::exit(0);  // NOLINT(concurrency-mt-unsafe)
}

// Leaves the child unreaped, so that its process group cannot become someone else's.
bool HasEnded(pid_t child) {
  siginfo_t info = {};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// False if the deadline came first.
bool ReadUntilEnd(pid_t child, Pipe& messages, Pipe& output, Time deadline) {
  while (!HasEnded(child)) {
    if (MonotonicNow() >= deadline) return false;
    std::array<pollfd, 2> fds = {{{.fd = messages.reader.get(), .events = POLLIN},
                                  {.fd = output.reader.get(), .events = POLLIN}}};
    // The pipes close just before the child ends, or never if it gave them to a child of its own.
    const bool closed = !messages.reader.valid() && !output.reader.valid();
    PollUntil(fds, std::min(deadline, MonotonicNow() + (closed ? kOnceClosed : kWhileOpen)));
    messages.Read();
    output.Read();
  }
  return true;
}

std::optional<std::string> DescribeEnd(int status) {
  if (WIFSIGNALED(status)) {
    const char* name = sigdescr_np(WTERMSIG(status));
    return absl::StrFormat("killed by signal %d (%s)", WTERMSIG(status), name ? name : "unnamed");
  }
  if (WEXITSTATUS(status) != 0) return absl::StrFormat("exit status %d", WEXITSTATUS(status));
  return std::nullopt;
}

}  // namespace

void NoteStep(const char* what, const char* file, int line) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (current_step == nullptr) return;
  absl::SNPrintF(current_step->what.data(), current_step->what.size(), "%s", what);
  absl::SNPrintF(current_step->where.data(), current_step->where.size(), "%s:%d", file, line);
}

absl::StatusOr<ChildResult> RunInChild(const std::function<void(int fd)>& body, Time limit) {
  Pipe messages;
  Pipe output;
  FAUX_RETURN_IF_ERROR(messages.Open());
  FAUX_RETURN_IF_ERROR(output.Open());
  void* shared =
      mmap(nullptr, sizeof(Step), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return LastSystemError("cannot map memory");
  const absl::Cleanup unmap = [shared] { munmap(shared, sizeof(Step)); };
  auto* step = static_cast<Step*>(shared);

  // Were SIGCHLD ignored, as a parent may leave it, there would be no status to collect.
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) return LastSystemError("cannot start a process");
  if (child == 0) {
    current_step = step;
    BecomeChild(body, messages, output);
  }
  setpgid(child, child);
  messages.writer = {};
  output.writer = {};

  const bool in_time = ReadUntilEnd(child, messages, output, MonotonicNow() + limit);
  kill(-child, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  messages.Read();
  output.Read();
  return ChildResult{
      .messages = messages.text,
      .output = output.cut ? output.text + "\n[the rest is cut]\n" : output.text,
      .abnormal_end = in_time ? DescribeEnd(status)
                              : absl::StrFormat("still running after %g s",
                                                std::chrono::duration<double>(limit).count()),
      .last_step = TextOf(step->what),
      .last_step_where = TextOf(step->where),
  };
}

}  // namespace fauxband::conformance
