// One direction between two processes: a queue in shared memory, and a socket beside it.
//
// The socket carries the queue's file, then doorbells in both directions, and by closing it tells
// of a death. Neither end needs the other to be running in order to set it up.

#pragma once

#include <sys/un.h>

#include <memory>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/link/frame_queue.h"
#include "emu/link/hello.h"
#include "emu/link/queue_mapping.h"

namespace fauxband::emu {

class PeerQueue {
 public:
  const Member& peer() const { return peer_; }
  int socket() const { return socket_.get(); }

  void RingDoorbell() const;
  // Takes the doorbells that have rung. False if the other end has closed.
  bool ClearDoorbell() const;
  // Both ends then take the other for dead.
  void Break() const;

 protected:
  PeerQueue(const Member& peer, UniqueFd socket, QueueMapping memory)
      : peer_(peer), socket_(std::move(socket)), memory_(std::move(memory)) {}

  FrameQueueMemory& memory() const { return *memory_; }

 private:
  Member peer_;
  UniqueFd socket_;
  QueueMapping memory_;
};

class OutboundQueue : public PeerQueue {
 public:
  // ENOENT or ECONNREFUSED if no process is at `address`.
  static absl::StatusOr<std::unique_ptr<OutboundQueue>> Connect(const sockaddr_un& address,
                                                                const Member& from,
                                                                const Member& to);

  FrameWriter& writer() { return writer_; }

 private:
  using PeerQueue::PeerQueue;

  FrameWriter writer_{memory()};
};

class InboundQueue : public PeerQueue {
 public:
  static absl::StatusOr<std::unique_ptr<InboundQueue>> Accept(UniqueFd socket, const Hello& hello);

  FrameReader& reader() { return reader_; }

 private:
  using PeerQueue::PeerQueue;

  FrameReader reader_{memory()};
};

}  // namespace fauxband::emu
