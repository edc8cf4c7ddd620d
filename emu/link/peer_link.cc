#include "emu/link/peer_link.h"

#include <sys/socket.h>

#include <array>

#include "base/guest_scope.h"
#include "base/shortage.h"

namespace fauxband::emu {

// If this fails, the socket is full of doorbells already, or the peer is gone.
void PeerLink::RingDoorbell() const {
  const GuestScope guest;
  RetryShortage([this] { return send(socket_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL); });
}

bool PeerLink::ClearDoorbell() const {
  std::array<char, 256> doorbells;
  const ssize_t count = RetryShortage(
      [&] { return recv(socket_.get(), doorbells.data(), doorbells.size(), MSG_DONTWAIT); });
  return count > 0 || (count < 0 && errno != ECONNRESET && errno != EBADF);
}

void PeerLink::Break() const {
  const GuestScope guest;
  RetryShortage([this] { return shutdown(socket_.get(), SHUT_RDWR); });
}

}  // namespace fauxband::emu
