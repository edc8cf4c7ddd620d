// What surrounds a RoCE v2 packet: the UDP, IP and Ethernet headers, and the ICRC that covers them.
//
// A "packet" here is the UDP payload, from the BTH to the ICRC.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/socket_address.h"
#include "emu/wire/wire_writer.h"

namespace fauxband::emu {

inline constexpr uint16_t kRocePort = 4791;

inline constexpr size_t kBthSize = 12;
inline constexpr size_t kIcrcSize = 4;
// The last packet of a write with immediate data has the most headers beside a full payload.
inline constexpr size_t kMaxPacketSize = kBthSize + 20 + 4096 + kIcrcSize;
// Ethernet, IPv6 and UDP.
inline constexpr size_t kMaxOuterHeaders = 14 + 40 + 8;

// The fields of the IP and UDP headers that no router changes.
struct UdpHeaders {
  // With their ports, and of one family.
  SocketAddress source;
  SocketAddress destination;
  // Only IPv4 has these.
  uint16_t id = 0;
  bool may_fragment = false;
};

// Fills in the last four bytes of `packet`.
void WriteIcrc(const UdpHeaders& headers, std::span<std::byte> packet);

// A UDP socket does not show `id` and `may_fragment`, so this solves for them, and sets them. That
// leaves an IPv4 ICRC 15 of its 32 bits. `packet` must hold a BTH and an ICRC, and at most
// kMaxPacketSize bytes, which are a multiple of four.
bool CheckIcrc(UdpHeaders& headers, std::span<const std::byte> packet);

// With MAC addresses that follow from the IP addresses.
void WriteOuterHeaders(const UdpHeaders& headers, size_t packet_size, WireWriter& out);

}  // namespace fauxband::emu
