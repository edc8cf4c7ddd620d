#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <string>

#include "base/os.h"
#include "base/status.h"
#include "base/unique_fd.h"

namespace fauxband {

// A T that processes share through a file. With O_CREAT among `flags`, one that is new is all
// zeros.
template <typename T>
absl::StatusOr<std::shared_ptr<T>> MapFile(const std::string& path, int flags) {
  const UniqueFd file(open(path.c_str(), O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR));
  if (!file.valid()) return LastSystemError(path);
  // Allocated now, so that a full disk is an error here and not a signal later.
  if ((flags & O_CREAT) != 0) {
    const NoWriteSignals no_signals;
    errno = posix_fallocate(file.get(), 0, sizeof(T));
    if (errno != 0) return LastSystemError(path);
  }
  struct stat status = {};
  if (fstat(file.get(), &status) != 0 || status.st_size != sizeof(T)) {
    return ErrnoError(EPROTO, "%s is from another release of Fauxband", path);
  }
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return LastSystemError(path);
  return std::shared_ptr<T>(static_cast<T*>(memory), [](T* mapped) { munmap(mapped, sizeof(T)); });
}

}  // namespace fauxband
