#include "emu/link/hello.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/shortage.h"

namespace fauxband::emu {
namespace {

UniqueFd NewSocket() {
  return UniqueFd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

const sockaddr* Generic(const sockaddr_un& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

absl::Status CheckUser(int socket, uid_t user) {
  const std::optional<ucred> peer = PeerOf(socket);
  if (!peer) return LastSystemError("cannot tell whose socket it is");
  return peer->uid == user ? absl::OkStatus()
                           : ErrnoError(EACCES, "its socket belongs to another user");
}

struct Envelope {
  Greeting greeting = {};
  iovec data = {&greeting, sizeof greeting};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control = {};
  msghdr message = {.msg_iov = &data,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};

  void Attach(int file) {
    if (file < 0) {
      message.msg_controllen = 0;
      return;
    }
    const cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(control.data() + CMSG_LEN(0), &file, sizeof file);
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

std::string SocketName(ProcessNumber process) {
  return absl::StrFormat("%s%d", kSocketPrefix, process);
}

// Not by /proc/self, which is empty once the main thread has ended.
sockaddr_un SocketAddressOf(int folder, ProcessNumber process) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  absl::SNPrintF(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/%s", folder,
                 SocketName(process));
  return address;
}

std::optional<ucred> PeerOf(int socket) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

absl::StatusOr<UniqueFd> ListenAt(const sockaddr_un& address) {
  UniqueFd socket = NewSocket();
  if (!socket.valid() || bind(socket.get(), Generic(address), sizeof address) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    return LastSystemError("cannot make a socket in the fabric's folder");
  }
  return socket;
}

absl::StatusOr<UniqueFd> ConnectTo(const sockaddr_un& address, uid_t user) {
  UniqueFd socket = NewSocket();
  if (!socket.valid() || connect(socket.get(), Generic(address), sizeof address) != 0) {
    return LastSystemError("cannot connect");
  }
  FAUX_RETURN_IF_ERROR(CheckUser(socket.get(), user));
  return socket;
}

absl::Status SendHello(int socket, const Greeting& greeting, int file) {
  Envelope envelope = {.greeting = greeting};
  envelope.Attach(file);
  if (sendmsg(socket, &envelope.message, MSG_NOSIGNAL) >= 0) return absl::OkStatus();
  if (errno == EPIPE || errno == ECONNRESET) errno = ECONNREFUSED;
  return LastSystemError("cannot say hello");
}

absl::StatusOr<Hello> PeekAtHello(int socket, uid_t user) {
  FAUX_RETURN_IF_ERROR(CheckUser(socket, user));
  Envelope envelope;
  const ssize_t count = recvmsg(socket, &envelope.message, MSG_PEEK | MSG_CMSG_CLOEXEC);
  if (count < 0) return LastSystemError("cannot read its hello");
  if (count == 0) return ErrnoError(ECONNRESET, "it has gone");
  UniqueFd file = envelope.Detach();
  if (!file.valid() && (envelope.message.msg_flags & MSG_CTRUNC) != 0) {
    return ErrnoError(EMFILE, "no file descriptor is free");
  }
  if (count != sizeof envelope.greeting ||
      file.valid() == (envelope.greeting.purpose == Greeting::Purpose::kFaults)) {
    return ErrnoError(EPROTO, "its hello is malformed");
  }
  return Hello{envelope.greeting, std::move(file)};
}

void DropHello(int socket) {
  Greeting greeting = {};
  RetryShortage([&] { return recv(socket, &greeting, sizeof greeting, 0); });
}

bool MayPass(const absl::Status& failure) {
  // A user may have only `ulimit -n` descriptors on their way: ETOOMANYREFS. ENOSPC is epoll's
  // limit.
  constexpr std::array kErrors = {EMFILE, ENFILE, ENOMEM, ENOBUFS,     ENOSPC,
                                  ENOLCK, EAGAIN, EINTR,  ETOOMANYREFS};
  return std::ranges::count(kErrors, ErrnoOf(failure)) > 0;
}

}  // namespace fauxband::emu
