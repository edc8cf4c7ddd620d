#pragma once

#include <array>
#include <memory>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/link/frame_queue.h"

namespace fauxband::emu {

// Its maker writes to the first queue, and the other process to the second.
using LinkMemory = std::array<FrameQueueMemory, 2>;

struct UnmapQueues {
  void operator()(LinkMemory* memory) const;
};
using QueueMapping = std::unique_ptr<LinkMemory, UnmapQueues>;

absl::StatusOr<QueueMapping> MapPrivateQueues();

struct QueueFile {
  // It has no name, and a size that can never change.
  UniqueFd file;
  QueueMapping memory;
};
absl::StatusOr<QueueFile> CreateQueueFile();
// EPROTO for a file that its sender could still shrink, which would crash the reader.
absl::StatusOr<QueueMapping> MapQueueFile(int fd);

}  // namespace fauxband::emu
