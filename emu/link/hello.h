// How a process reaches a member of a shared fabric: it connects to that member's socket, and
// sends a greeting, and with most a file.

#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdint>
#include <optional>
#include <string>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/link/member.h"

namespace fauxband::emu {

struct Greeting {
  enum class Purpose : uint32_t {
    kLink,  // The file holds the queues of a link with `sender`.
    // These two are inquiries. The member closes the socket when it has dealt with one.
    kStatus,  // To be answered in the file.
    kFaults,  // The member catches up with the fabric's fault rules. It has no file.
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

// None of these blocks, and nor do the sockets that they make. Each refuses a peer that is not
// `user` with EACCES.
absl::StatusOr<UniqueFd> ListenAt(const sockaddr_un& address);
// ENOENT or ECONNREFUSED if no process is there.
absl::StatusOr<UniqueFd> ConnectTo(const sockaddr_un& address, uid_t user = geteuid());
// `file` may be -1.
absl::Status SendHello(int socket, const Greeting& greeting, int file);
// Leaves the hello in the socket, so that whatever fails next can be tried again. EAGAIN if it has
// not come yet, and ECONNRESET if the sender has gone.
absl::StatusOr<Hello> PeekAtHello(int socket, uid_t user);
void DropHello(int socket);

// Whether a failure of these, or of making a queue, is for the lack of something that may come.
bool MayPass(const absl::Status& failure);

}  // namespace fauxband::emu
