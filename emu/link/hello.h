// How a process reaches a member of a shared fabric: it connects to that member's socket, and
// sends a greeting and a file.

#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/link/member.h"

namespace fauxband::emu {

struct Greeting {
  enum class Purpose : uint32_t {
    kQueue,  // The file is a queue of frames from `sender`.
    // These two are inquiries, to be answered in the file.
    kStatus,
    kFaults,  // The member catches up with the fabric's fault rules.
  };

  Purpose purpose;
  Member sender;
};

struct Hello {
  Greeting greeting;
  UniqueFd file;
};

inline constexpr const char* kSocketPrefix = "member-";

std::string SocketName(ProcessNumber process);
// Short enough for a socket, however long the path of the open `folder` is.
sockaddr_un SocketAddressOf(int folder, ProcessNumber process);

// The process at the other end of a connected socket.
std::optional<ucred> PeerOf(int socket);

// None of these blocks, and nor do the sockets that they make.
absl::StatusOr<UniqueFd> ListenAt(const sockaddr_un& address);
// ENOENT or ECONNREFUSED if no process is there.
absl::StatusOr<UniqueFd> ConnectTo(const sockaddr_un& address);
absl::Status SendHello(int socket, const Greeting& greeting, int file);
// EAGAIN if it has not come yet, and EMFILE if this process has no descriptor to spare: both may
// be tried again. ECONNRESET if the sender has gone.
absl::StatusOr<Hello> ReceiveHello(int socket);

}  // namespace fauxband::emu
