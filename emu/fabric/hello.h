// How a process reaches a member of a shared fabric: it connects to that member's socket, and
// sends a number and a file.

#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/unique_fd.h"

namespace fauxband::emu {

struct Hello {
  // The sender's number if the file is a queue, or else an Inquiry, to be answered in the file.
  uint32_t number;
  UniqueFd file;
};

std::string SocketName(uint32_t member);
// Short enough for a socket, however long the path of the open `folder` is.
sockaddr_un SocketAddressOf(int folder, uint32_t member);

// The process at the other end of a connected socket.
std::optional<ucred> PeerOf(int socket);

// None of these blocks, and nor do the sockets that they make.
absl::StatusOr<UniqueFd> ListenAt(const sockaddr_un& address);
// ENOENT or ECONNREFUSED if no process is there.
absl::StatusOr<UniqueFd> ConnectTo(const sockaddr_un& address);
absl::Status SendHello(int socket, uint32_t number, int file);
// EAGAIN if it has not come yet, and EMFILE if this process has no descriptor to spare: both may
// be tried again. ECONNRESET if the sender has gone.
absl::StatusOr<Hello> ReceiveHello(int socket);

}  // namespace fauxband::emu
