#pragma once

#include <memory>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/link/frame_queue.h"

namespace fauxband::emu {

struct UnmapQueue {
  void operator()(FrameQueueMemory* memory) const;
};
// Its pages cost nothing until they are used.
using QueueMapping = std::unique_ptr<FrameQueueMemory, UnmapQueue>;

absl::StatusOr<QueueMapping> MapPrivateQueue();

// A file with no name, and of a size that can never change.
absl::StatusOr<UniqueFd> CreateQueueFile();
// Refuses a file that its sender could still shrink, which would crash the reader.
absl::StatusOr<QueueMapping> MapQueueFile(int fd);

}  // namespace fauxband::emu
