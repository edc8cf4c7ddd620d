#include "emu/wire/roce.h"

#include <arpa/inet.h>

#include <random>
#include <string>
#include <vector>

#include "emu/wire/cm_message.h"
#include "emu/wire/mad.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace fauxband::emu {
namespace {

using ::testing::ElementsAreArray;
using Bytes = std::vector<std::byte>;

constexpr uint8_t kWhole = Header::kFirst | Header::kLast;

Bytes FromHex(std::string hex) {
  std::erase(hex, ' ');
  Bytes bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes.push_back(static_cast<std::byte>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  return bytes;
}

class RoceTest : public ::testing::Test {
 protected:
  Bytes Encode(const Header& header, std::span<const std::byte> payload = {}) const {
    std::array<std::byte, kMaxPacketSize> room;
    const auto packet =
        EncodePacket({header, payload}, {udp_.source, udp_.destination, 0x0102030405060708}, room);
    return {packet.begin(), packet.end()};
  }
  std::optional<Frame> Decode(const Bytes& packet) {
    return decoder_.Decode(packet_ = packet, udp_);
  }
  // Its ICRC is not looked at.
  std::optional<Frame> DecodeHex(const std::string& hex) {
    return Decode(FromHex(hex + "00000000"));
  }
  Message ThroughMad(const Message& message) {
    const auto frame = Decode(Encode(MadHeader(0, kGsiQp, 0, kGsiQp), BytesOf(message)));
    if (!frame.has_value()) throw std::runtime_error("the MAD is malformed");
    return Load<Message>(frame->payload);
  }

  UdpHeaders udp_ = {SocketAddress::Ipv4(0xcb007101, 0xc123),
                     SocketAddress::Ipv4(0xcb007102, kRocePort)};
  Bytes packet_;
  PacketDecoder decoder_;
};

TEST_F(RoceTest, FieldsAreWhereTheSpecificationHasThem) {
  const Header write = {.address = 0x1122334455667788,
                        .key = 0xa1a2a3a4,
                        .length = 1,
                        .value = htonl(0xb1b2b3b4),
                        .destination_qp = 0xc1c2c3,
                        .psn = 0xd1d2d3,
                        .pkey = 0x8001,
                        .opcode = Opcode::kWrite,
                        .service = IBV_QPT_RC,
                        .flags = kWhole | Header::kImmediate | Header::kSolicited};
  EXPECT_EQ(Encode(write, FromHex("ee")), FromHex("0b b0 8001 00c1c2c3 80d1d2d3 1122334455667788 "
                                                  "a1a2a3a4 00000001 b1b2b3b4 ee000000 00000000"));
  EXPECT_EQ(
      Encode({.length = 0x010203, .value = 9, .opcode = Opcode::kRnrNak, .service = IBV_QPT_RC}),
      FromHex("11 00 0000 00000000 00000000 29010203 00000000"));
  EXPECT_EQ(Encode({.opcode = Opcode::kCompareSwap, .service = IBV_QPT_RC, .flags = kWhole},
                   BytesOf(AtomicOperands{1, 2})),
            FromHex("13 00 0000 00000000 80000000 0000000000000000 00000000 0000000000000002 "
                    "0000000000000001 00000000"));
}

// The decoder is right about what the encoder is.
TEST_F(RoceTest, EveryPacketThatDecodesEncodesToTheSameFrame) {
  std::minstd_rand random(1);
  int opcodes_seen = 0;
  for (int opcode = 0; opcode < 256; ++opcode) {
    bool is_seen = false;
    for (int round = 0; round < 300; ++round) {
      Bytes packet(kBthSize + kIcrcSize + 4 * (round % 10) + (round % 3 == 0 ? 1024 : 0));
      for (std::byte& byte : packet)
        byte = static_cast<std::byte>(random() % 3 == 0 ? random() >> 8 : 0);
      packet[0] = static_cast<std::byte>(opcode);
      if (opcode == 0x1d && packet.size() > 28)
        WireWriter(std::span(packet).subspan(24)).Number(4, 8);
      const std::optional<Frame> first = Decode(packet);
      if (!first.has_value()) continue;
      is_seen = true;
      const Header header = first->header;
      const Bytes payload(first->payload.begin(), first->payload.end());
      const Bytes again = Encode(header, payload);
      const Frame second = Decode(again).value_or(Frame());
      ASSERT_EQ(again.size(), packet.size()) << opcode;
      ASSERT_EQ(again[0], packet[0]);
      ASSERT_THAT(payload, ElementsAreArray(second.payload.data(), second.payload.size()));
      const auto fields = [](const Header& h) {
        return std::tuple(h.opcode, h.flags, h.address, h.key, h.length, h.value, h.source_qp,
                          h.destination_qp, h.psn, h.pkey, h.mtu);
      };
      ASSERT_EQ(fields(second.header), fields(header));
    }
    opcodes_seen += is_seen ? 1 : 0;
  }
  // Those of RC, UC and UD.
  EXPECT_EQ(opcodes_seen, 25 + 12 + 2);
}

TEST_F(RoceTest, MalformedPacketsAreRefused) {
  const std::string rest_of_bth = "ffff 00008002 00000000";
  ASSERT_TRUE(DecodeHex("11 00" + rest_of_bth + "1f000000").has_value());
  const auto is_refused = [&](const std::string& start, const std::string& body) {
    return !DecodeHex(start + rest_of_bth + body).has_value();
  };
  EXPECT_TRUE(is_refused("11 01", "1f000000")) << "another version";
  EXPECT_TRUE(is_refused("11 00", "")) << "no AETH";
  EXPECT_TRUE(is_refused("11 00", "1f000000 00000000")) << "an ACK with a payload";
  EXPECT_TRUE(is_refused("11 00", "40000000")) << "a reserved syndrome";
  EXPECT_TRUE(is_refused("11 00", "64000000")) << "a NAK of RD";
  EXPECT_TRUE(is_refused("10 00", "60000000")) << "a read response that is a NAK";
  EXPECT_TRUE(is_refused("04 10", "")) << "padding without a payload";
  EXPECT_TRUE(is_refused("04 00", "01")) << "no padding";
  EXPECT_TRUE(is_refused("01 00", "01020304")) << "a middle packet that is not full";
  EXPECT_TRUE(is_refused("04 00", std::string(2 * 4100, '0'))) << "more than any MTU";
  EXPECT_TRUE(is_refused("2c 00", std::string(32, '0'))) << "a read on UC";
}

TEST_F(RoceTest, DatagramGetsARoutingHeaderFromItsAddresses) {
  const Frame frame =
      DecodeHex("64 00 ffff 00008002 00000000 11111111 00000011 01020304").value_or(Frame());
  ASSERT_TRUE(frame.header.has(Header::kGlobalRoute));
  EXPECT_TRUE(SameGid(Load<ibv_grh>(frame.payload).sgid, GidOf(udp_.source)));
  EXPECT_THAT(FromHex("01020304"), ElementsAreArray(frame.data().data(), frame.data().size()));
}

// Linux's rxe sent this ACK.
TEST_F(RoceTest, IcrcOfLinuxGivesAwayTheIdOfItsIpHeader) {
  udp_.source = udp_.source.WithPort(0xc000);
  Bytes packet = FromHex("11 00 ffff 00008002 009f4a8c 1f000001 54f249b8");
  ASSERT_TRUE(CheckIcrc(udp_, packet));
  EXPECT_EQ(udp_.id, 0x55b5);
  const Bytes original = packet;
  WriteIcrc(udp_, packet);
  EXPECT_EQ(packet, original);
}

TEST_F(RoceTest, IcrcAllowsAnyIdInAPacketOfAnySize) {
  std::minstd_rand random(1);
  for (size_t size = kBthSize + kIcrcSize; size <= kMaxPacketSize; size += 4) {
    Bytes packet(size, static_cast<std::byte>(size));
    const UdpHeaders sent = {udp_.source, udp_.destination, static_cast<uint16_t>(random()),
                             size % 8 == 0};
    WriteIcrc(sent, packet);
    ASSERT_TRUE(CheckIcrc(udp_, packet)) << size;
    ASSERT_EQ(std::pair(udp_.id, udp_.may_fragment), std::pair(sent.id, sent.may_fragment));
  }
}

// What is left of it lets one error in 32,768 pass.
TEST_F(RoceTest, IcrcCatchesNearlyEveryFlippedBit) {
  Bytes packet(kMaxPacketSize);
  WriteIcrc(udp_, packet);
  int missed = 0;
  for (size_t bit = 8 * kBthSize; bit < 8 * packet.size(); ++bit) {
    packet[bit / 8] ^= std::byte{1} << bit % 8;
    missed += CheckIcrc(udp_, packet) ? 1 : 0;
    packet[bit / 8] ^= std::byte{1} << bit % 8;
  }
  EXPECT_EQ(missed, 2);
}

TEST_F(RoceTest, IcrcCoversIpv6AddressesButNotTheCongestionBits) {
  udp_ = {SocketAddress::Ipv6(in6addr_loopback, 1),
          SocketAddress::Ipv6(in6addr_loopback, kRocePort)};
  Bytes packet(64);
  WriteIcrc(udp_, packet);
  packet[4] = std::byte{0xc0};
  EXPECT_TRUE(CheckIcrc(udp_, packet));
  udp_.source = SocketAddress::Ipv6(in6addr_any, 1);
  EXPECT_FALSE(CheckIcrc(udp_, packet));
}

TEST_F(RoceTest, RequestKeepsItsParametersPortsAndPrivateData) {
  for (const uint8_t size : {kReqDataAfterIpHeader, kReqData}) {
    Message request = {.kind = Message::Kind::kReq,
                       .mtu = IBV_MTU_2048,
                       .private_data_size = size,
                       .source_id = 77,
                       .psn = 0xabcdef,
                       .params = {0x123456, 0, 1, 2, 3, 19, 5, 1, 1},
                       .source = udp_.source.WithPort(4000),
                       .destination = udp_.destination.WithPort(7000)};
    request.private_data[size - 1] = std::byte{9};
    const Message got = ThroughMad(request);
    const auto fields = [](const Message& m) {
      const ConnParams& p = m.params;
      return std::tuple(m.kind, m.mtu, m.source_id, m.psn, m.destination.ToString(),
                        m.private_data_size, m.private_data, p.qp_number, p.responder_resources,
                        p.initiator_depth, p.retry_count, p.ack_timeout, p.rnr_retry_count,
                        p.has_srq, p.flow_control);
    };
    EXPECT_EQ(fields(got), fields(request));
    EXPECT_EQ(got.source.port(), size == kReqData ? 0 : 4000);
  }
}

TEST_F(RoceTest, RequestCannotNameAnotherSourceThanItsPackets) {
  const Message request = {.kind = Message::Kind::kReq,
                           .space = PortSpace::kDatagram,
                           .source_id = 1,
                           .source = SocketAddress::Ipv4(0x08080808, 53),
                           .destination = udp_.destination};
  EXPECT_TRUE(ThroughMad(request).source.SameHost(udp_.source));
}

TEST_F(RoceTest, RepliesKeepTheirParameters) {
  using enum Message::Kind;
  const Message reply = ThroughMad(
      {.kind = kRep,
       .source_id = 1,
       .destination_id = 2,
       .psn = 3,
       .params = {
           .qp_number = 4, .responder_resources = 5, .initiator_depth = 6, .rnr_retry_count = 2}});
  EXPECT_EQ(std::tuple(reply.psn, reply.params.qp_number, reply.params.responder_resources,
                       reply.params.initiator_depth, reply.params.rnr_retry_count,
                       reply.private_data_size),
            std::tuple(3U, 4U, 5, 6, 2, kRepData));
  const Message found = ThroughMad({.kind = kRep,
                                    .space = PortSpace::kDatagram,
                                    .destination_id = 2,
                                    .params = {.qp_number = 4, .qkey = 5}});
  EXPECT_EQ(std::tuple(found.kind, found.params.qp_number, found.params.qkey),
            std::tuple(kRep, 4U, 5U));
  for (const PortSpace space : {PortSpace::kReliable, PortSpace::kDatagram}) {
    for (const RejectReason reason : {RejectReason::kNoListener, RejectReason::kConsumer})
      EXPECT_EQ(
          ThroughMad({.kind = kRej, .space = space, .reason = reason, .destination_id = 2}).reason,
          reason);
  }
}

// Linux finds the connection of a REJ by these.
TEST_F(RoceTest, RejectSaysWhatItAnswersAndAfterATimeoutNamesTheAdapter) {
  const auto fields_of = [this](const Message& reject) {
    const Bytes packet = Encode(MadHeader(0, kGsiQp, 0, kGsiQp), BytesOf(reject));
    const auto fields = std::span(packet).subspan(kBthSize + 8 + kRemoteCommIdOffset + 4, 12);
    return Bytes(fields.begin(), fields.end());
  };
  using enum Message::Kind;
  EXPECT_EQ(fields_of({.kind = kRej, .reason = RejectReason::kConsumer, .answers = kRep}),
            FromHex("40 00 001c 0000000000000000"));
  EXPECT_EQ(fields_of({.kind = kRej, .reason = RejectReason::kWithdrawn, .answers = kRej}),
            FromHex("80 10 0004 0102030405060708"));
}

}  // namespace
}  // namespace fauxband::emu
