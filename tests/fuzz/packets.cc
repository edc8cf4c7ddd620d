// Packets from the wire: for the decoder alone, and for a device whose peer may send anything.

#include <array>
#include <optional>
#include <vector>

#include "base/split_mix.h"
#include "emu/wire/mad.h"
#include "emu/wire/roce.h"
#include "tests/fuzz/stage.h"

namespace fauxband::fuzz {
namespace {

const emu::UdpHeaders kFromPeer = {SocketAddress::Ipv4(0xc0000202, 1),
                                   SocketAddress::Ipv4(0xc0000201, emu::kRocePort)};

emu::Settings SettingsOnWire() {
  emu::Settings settings = {.profile = {.link_layer = emu::LinkLayer::kEthernet}, .devices = 1};
  const emu::WireSpec wire = {emu::Subnet(kFromPeer.destination.WithPort(0), 24), "eth0", 1, 1024};
  settings.topology = emu::TopologyOf(settings).WithWire(wire).value();
  return settings;
}

// The script gives each packet's bytes. The fields that a peer would know are then filled in.
class WireStage final : public Stage {
 public:
  explicit WireStage(const std::string& input) : Stage(input, SettingsOnWire()) {
    sides_[0].ConnectTo(sides_[0], peer_);
  }

 private:
  void Forge() override {
    constexpr std::array kServices = {0x00, 0x00, 0x20, 0x60};
    constexpr std::array kHeaderSizes = {0, 4, 8, 12, 16, 20, 24, 28};
    constexpr std::array kPayloadSizes = {0, 0, 0, 8, 256, 256, 512};
    const auto opcode = static_cast<std::byte>(script_.OneOf(kServices) | script_.Below(32));
    std::vector<std::byte> packet = {opcode};
    packet.resize(emu::kBthSize + script_.OneOf(kHeaderSizes));
    script_.Alter(std::span(packet).subspan(emu::kBthSize));
    packet.resize(packet.size() + script_.OneOf(kPayloadSizes) + emu::kIcrcSize);
    std::optional<emu::Frame> frame = decoder_.Decode(packet, kFromPeer);
    if (!frame.has_value()) return;
    emu::Header& header = frame->header;
    const emu::QueuePair& qp =
        *sides_[0].qps[std::ranges::find(kQpTypes, header.service) - kQpTypes.begin()];
    header.destination_qp = qp.number();
    header.source_port = peer_;
    header.pkey = emu::kDefaultPkey;
    header.psn = emu::PsnOf(kFirstPsn + script_.Below(64));
    header.key = qp.type() == IBV_QPT_UD
                     ? kQkey
                     : (script_.Below(8) == 7 ? sides_[0].read_only : sides_[0].open)->rkey();
    if (header.payload_size <= qp.mtu()) header.mtu = IBV_MTU_256;
    frame->in_batch = true;
    fabric_->node().Receive(*frame);
  }

  // A MAD of any kind, for one of the first few connections or for none.
  void Meddle() override {
    emu::Message message = {.kind = static_cast<emu::Message::Kind>(script_.Below(7)),
                            .space = static_cast<emu::PortSpace>(script_.Below(2)),
                            .mtu = IBV_MTU_1024,
                            .private_data_size = emu::kReqDataAfterIpHeader,
                            .source_id = script_.Below(4),
                            .destination_id = script_.Below(4),
                            .destination = kFromPeer.destination.WithPort(7000)};
    std::array<std::byte, emu::kMaxPacketSize> room;
    const std::span<std::byte> packet = emu::EncodePacket(
        {emu::MadHeader(0, emu::kGsiQp, 0, emu::kGsiQp), emu::BytesOf(message)}, {}, room);
    script_.Alter(packet);
    std::optional<emu::Frame> frame = decoder_.Decode(packet, kFromPeer);
    if (!frame.has_value() || frame->header.opcode != emu::Opcode::kManagement) return;
    message = emu::Load<emu::Message>(frame->payload);
    if (message.destination_id != 0)
      message.destination_id = (first_id_ + message.destination_id - 1) % (1 << emu::kCommIdBits);
    frame->payload = emu::BytesOf(message);
    frame->header.source_port = peer_;
    manager_.Receive(*frame);
  }

  emu::Route RouteToListener() const override {
    return {emu::PortSpace::kReliable, kFromPeer.destination, kFromPeer.source, emu::kWirePort,
            peer_};
  }

  const emu::PortId peer_ = fabric_->node().topology().FindPort(emu::GidOf(kFromPeer.source));
  // As the connection manager draws it.
  const uint32_t first_id_ = Mix(clock_.Now().count());
  emu::PacketDecoder decoder_;
};

}  // namespace

void FuzzPacket(const std::string& input) {
  const auto packet = std::as_bytes(std::span(input));
  emu::PacketDecoder decoder;
  const std::optional<emu::Frame> frame = decoder.Decode(packet, kFromPeer);
  if (!frame.has_value()) return;
  Promise(emu::IsWellFormed(frame->header) && frame->packets() == 1 &&
              frame->payload.size() == frame->header.payload_size,
          "a packet gives a frame that the adapter can trust");
  emu::UdpHeaders headers = kFromPeer;
  std::vector<std::byte> sealed(packet.begin(), packet.end());
  const bool is_intact = emu::CheckIcrc(headers, packet);
  emu::WriteIcrc(headers, sealed);
  Promise(is_intact == std::ranges::equal(sealed, packet),
          "the ICRC holds just if the id that was found gives it");
  std::array<std::byte, emu::kMaxPacketSize> room;
  const std::span<std::byte> again =
      emu::EncodePacket(*frame, {kFromPeer.source, kFromPeer.destination}, room);
  Promise(again.size() == packet.size() && again[0] == packet[0],
          "its frame encodes to the same kind of packet");
}

void FuzzWirePeer(const std::string& input) { WireStage(input).Play(); }

}  // namespace fauxband::fuzz
