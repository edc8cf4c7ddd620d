// The real network that `--wire` names. docs/wire.md is the manual.

#pragma once

#include <cstdint>
#include <string>

#include "base/socket_address.h"
#include "base/status.h"

namespace fauxband::emu {

// One address of this machine, and those that it may talk to. Trivially copyable.
class Subnet {
 public:
  Subnet() = default;
  // `prefix` counts the bits of the address's own family.
  Subnet(const SocketAddress& address, int prefix) : address_(address), prefix_(prefix) {}

  const SocketAddress& address() const { return address_; }
  bool has_others() const;
  // Never for what is no other machine's address: the wildcard, a group, or loopback.
  bool Contains(const SocketAddress& other) const;
  // As "192.0.2.1/24".
  std::string ToString() const;

 private:
  SocketAddress address_;
  int prefix_ = 0;
};

struct WireSpec {
  // Port 4791 of `host`, as a socket on this interface names it.
  SocketAddress SocketAddressOf(const SocketAddress& host) const;

  Subnet subnet;
  std::string interface;
  uint32_t interface_index = 0;
  // The largest RoCE MTU that fits the interface's, in bytes.
  uint32_t mtu = 0;
};

// Reads ADDRESS[/PREFIX], and finds the interface that has the address.
absl::StatusOr<WireSpec> FindWire(const std::string& text);

}  // namespace fauxband::emu
