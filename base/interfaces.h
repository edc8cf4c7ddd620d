// The addresses of this machine's network interfaces.

#pragma once

#include <string>
#include <vector>

#include "base/socket_address.h"
#include "base/status.h"

namespace fauxband {

struct InterfaceAddress {
  std::string interface;
  // The same, unless an IPv4 address has one of its own, such as eth0:1.
  std::string label;
  bool is_up;
  bool is_on_loopback;
  SocketAddress address;
  int prefix;
};

absl::StatusOr<std::vector<InterfaceAddress>> ListInterfaceAddresses();

}  // namespace fauxband
