#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/status.h"
#include "base/unique_fd.h"
#include "emu/topology/wire_spec.h"

namespace fauxband::emu {

// The UDP sockets that share port 4791 of one address. Socket 0 is the gateway's, and each process
// gets another. The kernel runs a small classic BPF program on each packet, which picks the socket
// by the destination QP number. That needs no privilege.
//
// The program names a socket by its place in the group, and closing one would move another. So a
// socket stays open when its process has gone, and serves the next. Not thread-safe.
class SocketGroup {
 public:
  using Index = uint32_t;
  static constexpr Index kGateway = 0;

  // The error says what to do if the port is held.
  static absl::StatusOr<SocketGroup> Open(const WireSpec& spec);

  int socket(Index index) const { return sockets_[index].get(); }

  // An empty socket, to which nothing is steered yet.
  absl::StatusOr<Index> Take();
  void GiveBack(Index index);

  // The socket gets the QP numbers of this block, and of the next few that no other has been given.
  // A process goes on to lease those, and so need not wait for the gateway when it does.
  void Steer(uint32_t block, Index index);
  // That of the process whose QP number it is. If the program has grown too long for the kernel,
  // its packets may come to the gateway all the same.
  std::optional<Index> Find(uint32_t block) const;

 private:
  explicit SocketGroup(const SocketAddress& address) : address_(address) {}

  absl::Status Add();
  // False, with errno set, if the kernel takes no program at all.
  bool Update() const;

  SocketAddress address_;
  std::vector<UniqueFd> sockets_;
  std::vector<Index> spare_;
  std::map<uint32_t, Index> by_block_;
};

// How many packets the kernel has dropped because the socket was full. It wraps.
uint32_t OverrunsOf(int socket);

}  // namespace fauxband::emu
