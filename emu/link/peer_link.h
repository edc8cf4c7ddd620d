// The link between two processes: a queue each way in shared memory, and a socket beside them.
//
// The socket carries the queues' file, then doorbells in both directions, and by closing it tells
// of a death. The process that makes a link can write at once, even if the other is stopped.

#pragma once

#include <memory>

#include "base/guarded_fd.h"
#include "emu/link/frame_queue.h"
#include "emu/link/queue_mapping.h"

namespace fauxband::emu {

class PeerLink {
 public:
  enum class End : uint8_t { kMaker, kAcceptor };

  PeerLink(End end, GuardedFd socket, QueueMapping memory)
      : end_(end), socket_(std::move(socket)), memory_(std::move(memory)) {}

  const GuardedFd& socket() const { return socket_; }
  FrameQueueMemory& outbound() const { return (*memory_)[end_ == End::kMaker ? 0 : 1]; }
  FrameQueueMemory& inbound() const { return (*memory_)[end_ == End::kMaker ? 1 : 0]; }

  void RingDoorbell() const;
  // Takes the doorbells that have rung. False if the other end has closed.
  bool ClearDoorbell() const;
  // Both ends then take the other for dead.
  void Break() const;
  // Leaves only the queues.
  void CloseSocket() { socket_ = {}; }

 private:
  End end_;
  GuardedFd socket_;
  QueueMapping memory_;
};

}  // namespace fauxband::emu
