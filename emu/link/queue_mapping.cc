#include "emu/link/queue_mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/os.h"

namespace fauxband::emu {
namespace {

constexpr off_t kSize = sizeof(LinkMemory);

absl::StatusOr<QueueMapping> Map(int flags, int fd) {
  void* memory = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (memory == MAP_FAILED) return LastSystemError("cannot map a queue");
  return QueueMapping(static_cast<LinkMemory*>(memory));
}

absl::StatusOr<QueueMapping> MapNew(int flags, int fd) {
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, Map(flags, fd));
  for (FrameQueueMemory& queue : *memory) InitializeQueue(queue);
  return memory;
}

}  // namespace

void UnmapQueues::operator()(LinkMemory* memory) const { munmap(memory, kSize); }

absl::StatusOr<QueueMapping> MapPrivateQueues() { return MapNew(MAP_PRIVATE | MAP_ANONYMOUS, -1); }

absl::StatusOr<QueueFile> CreateQueueFile() {
  const NoWriteSignals no_signals;
  UniqueFd file(memfd_create("fauxband-queue", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || ftruncate(file.get(), kSize) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return LastSystemError("cannot create a queue");
  }
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapNew(MAP_SHARED, file.get()));
  return QueueFile{std::move(file), std::move(memory)};
}

absl::StatusOr<QueueMapping> MapQueueFile(int fd) {
  struct stat status = {};
  const int seals = fcntl(fd, F_GET_SEALS);
  if ((seals < 0 && errno != EINVAL) || fstat(fd, &status) != 0) {
    return LastSystemError("cannot look at a queue");
  }
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || status.st_size != kSize) {
    return ErrnoError(EPROTO, "the file that was sent is not a queue");
  }
  return Map(MAP_SHARED, fd);
}

}  // namespace fauxband::emu
