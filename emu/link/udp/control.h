// The Unix socket between a process and the gateway.
//
// The process says hello with its TeardownFile, and the gateway answers with the process's UDP
// socket. After that the process sends the number of each block of QP numbers that it leases, as a
// uint32_t, and the gateway the packets that it passes on. Closing tells of a death.

#pragma once

#include <cstdint>

#include "base/socket_address.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// The gateway listens in the fabric's folder, under a number that no member has.
inline constexpr ProcessNumber kGatewayNumber = 0;

// The packet follows, in the same write.
struct ForwardedPacket {
  SocketAddress from;
  uint32_t size;
};

}  // namespace fauxband::emu
