#include "emu/link/queue_mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace fauxband::emu {
namespace {

constexpr off_t kSize = sizeof(FrameQueueMemory);

absl::StatusOr<QueueMapping> Map(int flags, int fd) {
  void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (memory == MAP_FAILED) return LastSystemError("cannot map a queue");
  return QueueMapping(static_cast<FrameQueueMemory*>(memory));
}

}  // namespace

void UnmapQueue::operator()(FrameQueueMemory* memory) const { munmap(memory, kSize); }

absl::StatusOr<QueueMapping> MapPrivateQueue() { return Map(MAP_PRIVATE | MAP_ANONYMOUS, -1); }

absl::StatusOr<UniqueFd> CreateQueueFile() {
  UniqueFd file(memfd_create("fauxband-queue", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), kSize) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return LastSystemError("cannot create a queue");
  }
  return file;
}

absl::StatusOr<QueueMapping> MapQueueFile(int fd) {
  const int seals = fcntl(fd, F_GET_SEALS);
  struct stat status = {};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(fd, &status) != 0 ||
      status.st_size != kSize) {
    return ErrnoError(EPROTO, "the file that was sent is not a queue");
  }
  return Map(MAP_SHARED, fd);
}

}  // namespace fauxband::emu
