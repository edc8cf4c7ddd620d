#include "emu/fabric/link.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace fauxband::emu {
namespace {

UniqueFd NewSocket() {
  return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

const sockaddr* Generic(const sockaddr_un& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

// The first message on a socket: the sender's number, with the queue's file.
struct Hello {
  Member member = 0;
  iovec data = {&member, sizeof member};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message = {.msg_iov = &data,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};

  void Attach(int file) const {
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof file);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &file, sizeof file);
  }

  UniqueFd Detach() const {
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    int file = -1;
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS &&
        header->cmsg_len >= CMSG_LEN(sizeof file)) {
      std::memcpy(&file, CMSG_DATA(header), sizeof file);
    }
    return UniqueFd(file);
  }
};

}  // namespace

// If this fails, the socket is full of doorbells already, or the peer is gone.
void Link::RingDoorbell() const { send(socket(), "", 1, MSG_NOSIGNAL); }

bool Link::ClearDoorbell() const {
  std::array<char, 256> doorbells;
  const ssize_t count = recv(socket(), doorbells.data(), doorbells.size(), 0);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

absl::StatusOr<std::unique_ptr<OutboundLink>> OutboundLink::Connect(const sockaddr_un& address,
                                                                    Member from, Member to) {
  UniqueFd socket = NewSocket();
  if (!socket.valid() || connect(socket.get(), Generic(address), sizeof address) != 0) {
    return LastSystemError("cannot connect");
  }
  FAUX_ASSIGN_OR_RETURN(const UniqueFd file, CreateQueueFile());
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapQueueFile(file.get()));
  const Hello hello = {.member = from};
  hello.Attach(file.get());
  if (sendmsg(socket.get(), &hello.message, MSG_NOSIGNAL) < 0) {
    if (errno == EPIPE || errno == ECONNRESET) errno = ECONNREFUSED;
    return LastSystemError("cannot send a queue");
  }
  return std::unique_ptr<OutboundLink>(new OutboundLink(to, std::move(socket), std::move(memory)));
}

absl::StatusOr<std::unique_ptr<InboundLink>> InboundLink::Accept(UniqueFd& socket) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid != geteuid()) {
    return ErrnoError(EACCES, "it belongs to another user");
  }
  // Only a peek: reading would lose the file if there is no descriptor free for it.
  Hello hello;
  const ssize_t count = recvmsg(socket.get(), &hello.message, MSG_PEEK | MSG_CMSG_CLOEXEC);
  if (count < 0) return LastSystemError("cannot read its hello");
  if (count == 0) return ErrnoError(ECONNRESET, "it has gone");
  const UniqueFd file = hello.Detach();
  if (!file.valid() && (hello.message.msg_flags & MSG_CTRUNC) != 0) {
    return ErrnoError(EMFILE, "no file descriptor is free");
  }
  const Member member = hello.member;
  if (count != sizeof member || member < kFirstMember || member > kLastMember) {
    return ErrnoError(EPROTO, "its hello is malformed");
  }
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapQueueFile(file.get()));
  recv(socket.get(), &hello.member, sizeof hello.member, 0);
  return std::unique_ptr<InboundLink>(
      new InboundLink(member, std::move(socket), std::move(memory)));
}

absl::StatusOr<UniqueFd> ListenForLinks(const sockaddr_un& address) {
  UniqueFd socket = NewSocket();
  if (!socket.valid() || bind(socket.get(), Generic(address), sizeof address) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    return LastSystemError("cannot make a socket in the fabric's folder");
  }
  return socket;
}

}  // namespace fauxband::emu
