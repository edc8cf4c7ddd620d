#include "emu/link/peer_queue.h"

#include <sys/socket.h>

#include <array>

#include "base/no_cancel.h"

namespace fauxband::emu {

// If this fails, the socket is full of doorbells already, or the peer is gone.
[[gnu::noinline]] void PeerQueue::RingDoorbell() const {
  const NoCancel no_cancel;
  send(socket(), "", 1, MSG_NOSIGNAL);
}

bool PeerQueue::ClearDoorbell() const {
  std::array<char, 256> doorbells;
  const ssize_t count = recv(socket(), doorbells.data(), doorbells.size(), 0);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

void PeerQueue::Break() const { shutdown(socket(), SHUT_RDWR); }

absl::StatusOr<std::unique_ptr<OutboundQueue>> OutboundQueue::Connect(const sockaddr_un& address,
                                                                      const Member& from,
                                                                      const Member& to) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd socket, ConnectTo(address));
  FAUX_ASSIGN_OR_RETURN(const UniqueFd file, CreateQueueFile());
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapQueueFile(file.get()));
  std::unique_ptr<OutboundQueue> queue(new OutboundQueue(to, std::move(socket), std::move(memory)));
  FAUX_RETURN_IF_ERROR(SendHello(queue->socket(), {Greeting::Purpose::kQueue, from}, file.get()));
  return queue;
}

absl::StatusOr<std::unique_ptr<InboundQueue>> InboundQueue::Accept(UniqueFd socket,
                                                                   const Hello& hello) {
  const Member& sender = hello.greeting.sender;
  if (hello.greeting.purpose != Greeting::Purpose::kQueue || sender.number == 0 ||
      sender.host >= kMaxHosts) {
    return ErrnoError(EPROTO, "its hello is malformed");
  }
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapQueueFile(hello.file.get()));
  return std::unique_ptr<InboundQueue>(
      new InboundQueue(sender, std::move(socket), std::move(memory)));
}

}  // namespace fauxband::emu
