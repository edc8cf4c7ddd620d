#include "lockstep/outside.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "lockstep/proc_file.h"

namespace fauxband::lockstep {
namespace {

constexpr size_t kMostChances = 16;
constexpr unsigned kMemoryDevices = 1;

OpenFile::Kind KindOf(const struct stat& status) {
  using enum OpenFile::Kind;
  if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode)) return kPlain;
  if (!S_ISCHR(status.st_mode)) return kChannel;
  if (major(status.st_rdev) != kMemoryDevices) return kTerminal;
  return minor(status.st_rdev) == 8 || minor(status.st_rdev) == 9 ? kRandom : kPlain;
}

}  // namespace

Outside::Outside() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    pollfd file = {.events = POLLIN};
    struct stat status = {};
    if (!absl::SimpleAtoi(entry->path().filename().string(), &file.fd) ||
        fcntl(file.fd, F_GETFD) != 0 || fstat(file.fd, &status) != 0 ||
        KindOf(status) < OpenFile::Kind::kTerminal) {
      continue;
    }
    const bool is_complete = poll(&file, 1, 0) == 1 && (file.revents & POLLHUP) != 0;
    (is_complete ? complete_ : inherited_).emplace(status.st_dev, status.st_ino);
  }
  if (struct stat status = {}; stat("/dev/tty", &status) == 0)
    inherited_.emplace(status.st_dev, status.st_ino);
}

OpenFile Outside::Identify(const Thread& thread, int fd) const {
  struct stat status = {};
  if (stat(absl::StrCat("/proc/", thread.tracee.tid(), "/fd/", fd).c_str(), &status) != 0)
    return {OpenFile::Kind::kPlain};
  OpenFile file = {KindOf(status), {status.st_dev, status.st_ino}, status.st_rdev};
  if (inherited_.contains(file.id)) file.kind = OpenFile::Kind::kInherited;
  if (complete_.contains(file.id)) file.kind = OpenFile::Kind::kPlain;
  return file;
}

void Outside::AddSocket(const UniqueFd& socket) {
  if (!sockets_.valid()) sockets_ = UniqueFd(epoll_create1(EPOLL_CLOEXEC));
  epoll_event nothing = {};
  if (epoll_ctl(sockets_.get(), EPOLL_CTL_ADD, socket.get(), &nothing) != 0 && errno != EEXIST)
    has_unwatched_socket_ = true;
}

bool Outside::HasOpenSocket() const {
  if (has_unwatched_socket_ || !sockets_.valid()) return has_unwatched_socket_;
  return absl::StrContains(ProcFile(getpid(), absl::StrCat("fdinfo/", sockets_.get())), "tfd:");
}

void Outside::NoteChance(const std::string& cause) {
  if (chances_.size() < kMostChances && std::ranges::count(chances_, cause) == 0)
    chances_.push_back(cause);
}

void Outside::NoteChance(const Thread& thread, absl::string_view deed) {
  NoteChance(absl::StrCat(thread.process->ProgramName(), " ", deed));
}

}  // namespace fauxband::lockstep
