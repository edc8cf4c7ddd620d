#include "emu/trace/shared_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/guest_scope.h"
#include "base/os.h"

namespace fauxband::emu {
namespace {

// The write lock is held for one small write. Only a stopped process keeps it this long.
constexpr std::chrono::seconds kPatience(5);

// These locks change their type atomically, and do not belong to a process, as others would.
bool Lock(const GuardedFd& file, int16_t type) {
  struct flock whole = {.l_type = type, .l_whence = SEEK_SET};
  return fcntl(file.get(), F_OFD_SETLK, &whole) == 0;
}

bool IsComplete(const GuardedFd& file, absl::string_view tail) {
  const off_t start = lseek(file.get(), 0, SEEK_END) - std::ssize(tail);
  return !tail.empty() && ReadPart(file.get(), start, tail.size()) == tail;
}

}  // namespace

absl::StatusOr<SharedFile> SharedFile::Open(const std::string& path, FileFormat format) {
  const NoWriteSignals no_signals;
  GuardedFd file = GuardedFd::Hide(UniqueFd(open(
      path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, DEFFILEMODE)));
  struct stat status = {};
  if (!file.valid() || fstat(file.get(), &status) != 0) return LastSystemError(path);
  if (!S_ISREG(status.st_mode)) return ErrnoError(EINVAL, "%s: not a regular file", path);

  for (const Time end = MonotonicNow() + kPatience; MonotonicNow() < end;) {
    if (Lock(file, F_WRLCK)) {
      if (ftruncate(file.get(), 0) != 0 || !WriteAll(file.get(), format.head) ||
          !Lock(file, F_RDLCK)) {
        return LastSystemError(path);
      }
      return SharedFile(path, format, std::move(file));
    }
    if (errno != EAGAIN && errno != EACCES) return LastSystemError("cannot lock " + path);
    // Its last user may have completed it between the two locks.
    if (Lock(file, F_RDLCK) && !IsComplete(file, format.tail)) {
      return SharedFile(path, format, std::move(file));
    }
    Lock(file, F_UNLCK);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return ErrnoError(EBUSY, "%s: another process keeps the file locked", path);
}

void SharedFile::Append(absl::string_view record) {
  if (!file_.valid()) return;
  const GuestScope guest;
  const NoWriteSignals no_signals;
  if (!WriteAll(file_.get(), record)) {
    Report(absl::StrCat(LastSystemError(path_).message(), "; the file is incomplete"));
    Abandon();
  }
}

void SharedFile::Close() {
  if (file_.get() < 0) return;
  // Letting go first, so that two who close at once do not each leave the tail to the other.
  if (Lock(file_, F_UNLCK) && Lock(file_, F_WRLCK) && !IsComplete(file_, format_.tail)) {
    Append(format_.tail);
  }
  // A forked child may still have a copy of the descriptor.
  Lock(file_, F_UNLCK);
  Abandon();
}

}  // namespace fauxband::emu
