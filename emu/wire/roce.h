// Frames as RoCE v2 packets, and back. Both the wire and captures use this.

#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "base/socket_address.h"
#include "emu/wire/frame.h"
#include "emu/wire/udp.h"

namespace fauxband::emu {

// The two ports, as the network knows them.
struct PacketEnds {
  // The wildcard stands for a path that leads to no port.
  SocketAddress source;
  SocketAddress destination;
  uint64_t source_guid = 0;
};

using PacketRoom = std::span<std::byte, kMaxPacketSize>;

// Writes a frame of one packet, from its BTH on, and leaves the ICRC to WriteIcrc. Empty if RoCE
// has no such packet.
std::span<std::byte> EncodePacket(const Frame& packet, const PacketEnds& ends, PacketRoom room);

class PacketDecoder {
 public:
  // Nothing if the packet is malformed, or of a kind that the adapter lacks. It does not look at
  // the ICRC. The frame's payload lasts until the next call, or as long as `packet`.
  //
  // The frame has what the packet says, and so no ports, and a source QP only for UD. Its `mtu` is
  // the largest, unless the packet's size shows it. The ids in a CM message are the wire's.
  std::optional<Frame> Decode(std::span<const std::byte> packet, const UdpHeaders& headers);

 private:
  // For the payloads that a frame has in another form than its packet.
  std::array<std::byte, sizeof(ibv_grh) + 4096> staged_ = {};
};

}  // namespace fauxband::emu
