// One direction between two processes: a queue in shared memory, and a socket beside it.
//
// The socket carries the queue's file, then doorbells in both directions, and by closing it tells
// of a death. Neither end needs the other to be running in order to set it up.

#pragma once

#include <sys/un.h>

#include <memory>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/fabric/frame_queue.h"
#include "emu/fabric/hello.h"
#include "emu/fabric/queue_mapping.h"

namespace fauxband::emu {

class Link {
 public:
  Member peer() const { return peer_; }
  int socket() const { return socket_.get(); }

  void RingDoorbell() const;
  // Takes the doorbells that have rung. False if the other end has closed.
  bool ClearDoorbell() const;
  // Both ends then take the other for dead.
  void Break() const;

 protected:
  Link(Member peer, UniqueFd socket, QueueMapping memory)
      : peer_(peer), socket_(std::move(socket)), memory_(std::move(memory)) {}

  FrameQueueMemory& memory() const { return *memory_; }

 private:
  Member peer_;
  UniqueFd socket_;
  QueueMapping memory_;
};

class OutboundLink : public Link {
 public:
  // ENOENT or ECONNREFUSED if no process is at `address`.
  static absl::StatusOr<std::unique_ptr<OutboundLink>> Connect(const sockaddr_un& address,
                                                               Member from, Member to);

  FrameWriter& writer() { return writer_; }

 private:
  using Link::Link;

  FrameWriter writer_{memory()};
};

class InboundLink : public Link {
 public:
  static absl::StatusOr<std::unique_ptr<InboundLink>> Accept(UniqueFd socket, const Hello& hello);

  FrameReader& reader() { return reader_; }

 private:
  using Link::Link;

  FrameReader reader_{memory(), peer()};
};

}  // namespace fauxband::emu
