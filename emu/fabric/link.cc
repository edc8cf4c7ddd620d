#include "emu/fabric/link.h"

#include <sys/socket.h>

#include <array>

#include "base/no_cancel.h"

namespace fauxband::emu {

// If this fails, the socket is full of doorbells already, or the peer is gone.
[[gnu::noinline]] void Link::RingDoorbell() const {
  const NoCancel no_cancel;
  send(socket(), "", 1, MSG_NOSIGNAL);
}

bool Link::ClearDoorbell() const {
  std::array<char, 256> doorbells;
  const ssize_t count = recv(socket(), doorbells.data(), doorbells.size(), 0);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

void Link::Break() const { shutdown(socket(), SHUT_RDWR); }

absl::StatusOr<std::unique_ptr<OutboundLink>> OutboundLink::Connect(const sockaddr_un& address,
                                                                    Member from, Member to) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd socket, ConnectTo(address));
  FAUX_ASSIGN_OR_RETURN(const UniqueFd file, CreateQueueFile());
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapQueueFile(file.get()));
  std::unique_ptr<OutboundLink> link(new OutboundLink(to, std::move(socket), std::move(memory)));
  FAUX_RETURN_IF_ERROR(SendHello(link->socket(), from, file.get()));
  return link;
}

absl::StatusOr<std::unique_ptr<InboundLink>> InboundLink::Accept(UniqueFd socket,
                                                                 const Hello& hello) {
  if (hello.number < kFirstMember || hello.number > kLastMember) {
    return ErrnoError(EPROTO, "its hello is malformed");
  }
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapQueueFile(hello.file.get()));
  return std::unique_ptr<InboundLink>(
      new InboundLink(hello.number, std::move(socket), std::move(memory)));
}

}  // namespace fauxband::emu
