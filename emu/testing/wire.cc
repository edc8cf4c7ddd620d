#include "emu/testing/wire.h"

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "base/os.h"
#include "emu/link/udp/gateway.h"

namespace fauxband::emu {
namespace {

// Tests that share a network seldom have the same one.
const uint32_t kSubnet = (127U << 24 | (1 + getpid() % 250) << 16 | (getpid() / 250 % 250) << 8);

Settings SettingsOnWire(const SocketAddress& address, uint32_t mtu) {
  Settings settings = WithProfile("roce");
  settings.devices = 1;
  settings.topology = Must(TopologyOf(settings).WithWire({Subnet(address, 24), "lo", 1, mtu}));
  settings.fabric = ::testing::TempDir() + "/fabric-XXXXXX";
  EXPECT_NE(mkdtemp(settings.fabric.data()), nullptr);
  return settings;
}

void BeGateway(const Settings& settings, const Line& parent) {
  const auto folder = Must(FabricFolder::Open(settings.fabric));
  const auto gateway = Must(
      Gateway::Open(TopologyOf(settings).wire().value_or(WireSpec()), settings.fabric, *folder));
  parent.Signal();
  gateway->Serve(eventfd(0, 0), {});
}

}  // namespace

SocketAddress WireAddress(int number) { return SocketAddress::Ipv4(kSubnet + number); }

WireMachine::WireMachine(int number, uint32_t mtu)
    : address_(WireAddress(number)),
      settings_(SettingsOnWire(address_, mtu)),
      gateway_([this](const Line& parent) { BeGateway(settings_, parent); }) {
  gateway_.AwaitSignal();
  board_ = Must(WireBoard::Open(settings_.fabric));
}

WireMachine::~WireMachine() {
  gateway_.Kill();
  std::filesystem::remove_all(settings_.fabric);
}

Settings WireMachine::WithFault(const std::string& rule) const {
  Settings settings = settings_;
  settings.faults = {Must(ParseRule(rule, TopologyOf(settings)))};
  settings.seed = 1;
  return settings;
}

Endpoint RemoteQp(const Party& party, const SocketAddress& address, uint32_t qp_number,
                  uint32_t qkey) {
  return {party.emulator->topology().FindPort(GidOf(address)), qp_number, qkey};
}

Stranger::Stranger(int number, const SocketAddress& peer)
    : address_(WireAddress(number).WithPort(kRocePort)),
      peer_(peer.WithPort(kRocePort)),
      socket_(socket(AF_INET, SOCK_DGRAM, 0)) {
  const int size = 1 << 20;
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
  EXPECT_EQ(bind(socket_.get(), address_.get(), address_.size()), 0);
}

Stranger::Bytes Stranger::Encode(Header header, std::span<const std::byte> payload) const {
  if (header.service == 0) header.service = IBV_QPT_RC;
  header.pkey = kDefaultPkey;
  std::array<std::byte, kMaxPacketSize> room;
  const std::span<std::byte> encoded = EncodePacket({header, payload}, {address_, peer_, 1}, room);
  Bytes packet(encoded.begin(), encoded.end());
  Seal(packet);
  return packet;
}

// With an id that the receiver must work out.
void Stranger::Seal(Bytes& packet) const { WriteIcrc({address_, peer_, /*id=*/0x1234}, packet); }

void Stranger::SendBytes(const Bytes& packet) const {
  EXPECT_EQ(sendto(socket_.get(), packet.data(), packet.size(), 0, peer_.get(), peer_.size()),
            std::ssize(packet));
}

void Stranger::Send(const Message& message) const {
  Send(MadHeader(0, kGsiQp, 0, kGsiQp), BytesOf(message));
}

bool Stranger::has_packet() const {
  return recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_DONTWAIT) >= 0;
}

Frame Stranger::Next() {
  std::array<pollfd, 1> readable = {{{.fd = socket_.get(), .events = POLLIN}}};
  PollUntil(readable, MonotonicNow() + kDefaultPatience);
  last_.resize(kMaxPacketSize);
  last_.resize(std::max<ssize_t>(recv(socket_.get(), last_.data(), last_.size(), MSG_DONTWAIT), 0));
  UdpHeaders headers = {peer_, address_};
  const std::optional<Frame> frame = decoder_.Decode(last_, headers);
  if (!frame.has_value() || !CheckIcrc(headers, last_))
    throw std::runtime_error("no good packet has come");
  return *frame;
}

Message Stranger::NextMessage() {
  const Frame frame = Next();
  if (frame.header.opcode != Opcode::kManagement)
    throw std::runtime_error("the packet is no CM message");
  return Load<Message>(frame.payload);
}

}  // namespace fauxband::emu
