#include "emu/link/udp/endpoint.h"

namespace fauxband::emu {

bool WireEndpoint::Reaches(const SocketAddress& address) {
  const in6_addr host = address.host();
  if (last_peer_.has_value() && IN6_ARE_ADDR_EQUAL(&host, &*last_peer_)) return true;
  if (!spec_.subnet.Contains(address) || address.SameHost(own_)) return false;
  last_peer_ = host;
  return true;
}

void WireEndpoint::Queue(const Frame& frame, const SocketAddress& to) {
  if (!Reaches(to)) return;
  UdpHeaders headers = {own_, spec_.SocketAddressOf(to)};
  const PacketEnds ends = {own_, to, board_->cm_guid};
  const uint32_t qp = IsMad(frame.header.opcode) ? kGsiQp : frame.header.destination_qp;
  const uint32_t packets = frame.packets();
  for (uint32_t index = 0; index < packets; ++index) {
    if (outgoing_.is_full()) return board_->Count(WireBoard::Drop::kUnsent, packets - index);
    const std::span<std::byte> packet = EncodePacket(frame.Slice(index, 1), ends, outgoing_.room());
    if (packet.empty()) return;
    outgoing_.Add(headers, packet, qp);
    if (tap_) tap_(headers, packet);
  }
}

std::optional<Frame> WireEndpoint::Admit(const SocketAddress& from,
                                         std::span<const std::byte> packet) {
  using enum WireBoard::Drop;
  if (!Reaches(from)) {
    board_->Count(kOutsidePrefix);
    return std::nullopt;
  }
  UdpHeaders headers = {from, own_};
  const std::optional<Frame> frame = decoder_.Decode(packet, headers);
  const bool is_well_formed = frame.has_value() && frame->header.destination_qp != kMulticastQp &&
                              (IsMad(frame->header.opcode) || frame->data().size() <= spec_.mtu);
  const bool is_intact = is_well_formed && CheckIcrc(headers, packet);
  if (tap_) tap_(headers, packet);
  if (is_intact) return frame;
  board_->Count(is_well_formed ? kBadIcrc : kMalformed);
  return std::nullopt;
}

}  // namespace fauxband::emu
