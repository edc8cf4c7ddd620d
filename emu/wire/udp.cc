#include "emu/wire/udp.h"

#include <endian.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <zlib.h>

#include <array>

#include "emu/wire/frame.h"

namespace fauxband::emu {
namespace {

constexpr size_t kIpv4Size = 20;
constexpr size_t kUdpSize = 8;

bool IsIpv4(const UdpHeaders& headers) { return headers.source.family() == AF_INET; }

// What a router may change. The ICRC takes all of these for ones.
struct VariantFields {
  uint8_t traffic_class = 0;
  uint32_t flow_label = 0;
  uint8_t hop_limit = IPDEFTTL;
  uint16_t ip_checksum = 0;
  uint16_t udp_checksum = 0;
};
constexpr VariantFields kMasked = {0xff, 0xfffff, 0xff, 0xffff, 0xffff};

void WriteIpAndUdp(const UdpHeaders& headers, const VariantFields& variant, size_t packet_size,
                   WireWriter& out) {
  const size_t udp_size = kUdpSize + packet_size;
  const in6_addr source = headers.source.host();
  const in6_addr destination = headers.destination.host();
  if (IsIpv4(headers)) {
    out.Number(1, 0x45).Number(1, variant.traffic_class).Number(2, kIpv4Size + udp_size);
    out.Number(2, headers.id).Number(2, headers.may_fragment ? 0 : IP_DF);
    out.Number(1, variant.hop_limit).Number(1, IPPROTO_UDP).Number(2, variant.ip_checksum);
    out.Bytes(BytesOf(source).last(4)).Bytes(BytesOf(destination).last(4));
  } else {
    out.Number(4, 6U << 28 | uint32_t{variant.traffic_class} << 20 | variant.flow_label);
    out.Number(2, udp_size).Number(1, IPPROTO_UDP).Number(1, variant.hop_limit);
    out.Bytes(BytesOf(source)).Bytes(BytesOf(destination));
  }
  out.Number(2, headers.source.port()).Number(2, headers.destination.port());
  out.Number(2, udp_size).Number(2, variant.udp_checksum);
}

uint16_t Ipv4Checksum(const UdpHeaders& headers, size_t packet_size) {
  std::array<std::byte, kIpv4Size + kUdpSize> bytes;
  WireWriter out(bytes);
  WriteIpAndUdp(headers, {}, packet_size, out);
  uint32_t sum = 0;
  for (size_t at = 0; at < kIpv4Size; at += 2)
    sum += ntohs(Load<uint16_t>(std::span(bytes).subspan(at)));
  while (sum > 0xffff) sum = (sum >> 16) + (sum & 0xffff);
  return ~sum;
}

uint64_t MacOf(const SocketAddress& address) {
  const uint32_t low = ntohl(address.host().s6_addr32[3]);
  if (!IsMulticastGid(GidOf(address))) return 0x02fa'00000000 | low;
  return address.family() == AF_INET ? 0x01005e'000000 | (low & 0x7fffff) : 0x3333'00000000 | low;
}

uint32_t ExtendCrc(uint32_t crc, std::span<const std::byte> bytes) {
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// Ethernet's CRC, with ones in place of InfiniBand's local header and of the BTH's congestion bits.
uint32_t InvariantCrc(const UdpHeaders& headers, std::span<const std::byte> packet) {
  std::array<std::byte, 8 + kMaxOuterHeaders + kBthSize> bytes;
  WireWriter masked(bytes);
  masked.Number(8, UINT64_MAX);
  WriteIpAndUdp(headers, kMasked, packet.size(), masked);
  masked.Bytes(packet.first(4)).Number(1, 0xff).Bytes(packet.subspan(5, kBthSize - 5));
  return ExtendCrc(ExtendCrc(0, masked.written()),
                   packet.subspan(kBthSize, packet.size() - kBthSize - kIcrcSize));
}

// A CRC is a polynomial modulo this one, with the coefficient of x^0 in its highest bit.
constexpr uint32_t kCrcPolynomial = 0xedb88320;
constexpr uint32_t kOne = 1U << 31;

constexpr uint32_t TimesX(uint32_t a) { return a >> 1 ^ (a & 1) * kCrcPolynomial; }
constexpr uint32_t OverX(uint32_t a) {
  return (a & kOne) != 0 ? (a ^ kCrcPolynomial) << 1 | 1 : a << 1;
}

uint32_t Product(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = TimesX(b)) product ^= (a >> 31) * b;
  return product;
}

// Entry N is x^(-32 N). A change to a word of a message changes its CRC by that word times
// x^(32 N), if it is the Nth from the end.
constexpr auto kInversePowers = [] {
  std::array<uint32_t, (kIpv4Size + kUdpSize + kMaxPacketSize) / 4> powers = {};
  uint32_t power = kOne;
  for (uint32_t& entry : powers) {
    entry = power;
    for (int bit = 0; bit < 32; ++bit) power = OverX(power);
  }
  return powers;
}();

}  // namespace

void WriteIcrc(const UdpHeaders& headers, std::span<std::byte> packet) {
  WireWriter(packet.last(kIcrcSize)).Bytes(BytesOf(htole32(InvariantCrc(headers, packet))));
}

bool CheckIcrc(UdpHeaders& headers, std::span<const std::byte> packet) {
  headers.id = 0;
  headers.may_fragment = false;
  const uint32_t difference =
      InvariantCrc(headers, packet) ^ le32toh(Load<uint32_t>(packet.last(kIcrcSize)));
  if (difference == 0) return true;
  if (!IsIpv4(headers)) return false;
  // The id and the flags are the second word of the IP header.
  const size_t words = (kIpv4Size - 4 + kUdpSize + packet.size() - kIcrcSize) / 4;
  const uint32_t change = be32toh(htole32(Product(difference, kInversePowers[words])));
  if ((change & 0xffff & ~IP_DF) != 0) return false;
  headers.id = change >> 16;
  headers.may_fragment = (change & IP_DF) != 0;
  return true;
}

void WriteOuterHeaders(const UdpHeaders& headers, size_t packet_size, WireWriter& out) {
  out.Number(6, MacOf(headers.destination)).Number(6, MacOf(headers.source));
  out.Number(2, IsIpv4(headers) ? ETHERTYPE_IP : ETHERTYPE_IPV6);
  const uint16_t checksum = IsIpv4(headers) ? Ipv4Checksum(headers, packet_size) : 0;
  WriteIpAndUdp(headers, {.ip_checksum = checksum}, packet_size, out);
}

}  // namespace fauxband::emu
