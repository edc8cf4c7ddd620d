// The LID, GUID, link-local GID and default IP address of a port, which all follow from its id.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "base/socket_address.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

// kNoPort has LID 0, which no port has.
constexpr uint16_t LidOf(PortId port) { return port + 1; }
constexpr PortId PortOfLid(uint16_t lid) { return lid - 1; }

// That of port 1 is also the device's node GUID.
inline constexpr uint64_t kGuidPrefix = 0x02faba'fffe'000000;
constexpr uint64_t GuidOf(PortId port) { return kGuidPrefix + LidOf(port); }

inline ibv_gid LinkLocalGidOf(PortId port) {
  return {.global = {.subnet_prefix = htobe64(uint64_t{0xfe80} << 48),
                     .interface_id = htobe64(GuidOf(port))}};
}

// Device D of host H has 127.0.H.(D+1), and its second port 127.1.H.(D+1).
inline SocketAddress DefaultAddressOf(PortId port) {
  return SocketAddress::Ipv4(INADDR_LOOPBACK + ((PortNumberOf(port) - 1) << 16) +
                             (HostOf(port) << 8) + DeviceIndexOf(port));
}

}  // namespace fauxband::emu
