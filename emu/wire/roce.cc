#include "emu/wire/roce.h"

#include <net/ethernet.h>
#include <netinet/ip.h>
#include <zlib.h>

#include <array>

#include "absl/strings/string_view.h"
#include "emu/wire/mad.h"
#include "emu/wire/wire_writer.h"

namespace fauxband::emu {
namespace {

constexpr uint16_t kRocePort = 4791;
constexpr uint32_t kManagementQkey = 0x80010000;

constexpr size_t kIpSize = 20;
constexpr size_t kUdpSize = 8;
constexpr size_t kBthSize = 12;
constexpr size_t kIcrcSize = 4;

// The low five bits of the base transport header's opcode.
enum BthOperation : uint8_t {
  kSendFirst = 0x00,
  kWriteFirst = 0x06,
  kReadRequest = 0x0c,
  kReadResponseFirst = 0x0d,
  kAcknowledge = 0x11,
  kAtomicAcknowledge = 0x12,
  kCompareSwap = 0x13,
  kFetchAdd = 0x14,
  kSendLastWithInvalidate = 0x16,
  kSendOnlyWithInvalidate = 0x17,
  kFlush = 0x1c,
  kAtomicWrite = 0x1d,
};

// Sends and writes count: first, middle, last, last with immediate, only, only with immediate.
int PlaceInRequest(const Header& header) {
  if (!header.has(Header::kLast)) return header.has(Header::kFirst) ? 0 : 1;
  return (header.has(Header::kFirst) ? 4 : 2) + (header.has(Header::kImmediate) ? 1 : 0);
}

// Read responses count: first, middle, last, only.
int PlaceInResponse(const Header& header) {
  if (!header.has(Header::kLast)) return header.has(Header::kFirst) ? 0 : 1;
  return header.has(Header::kFirst) ? 3 : 2;
}

int OperationOf(const Header& header) {
  switch (header.opcode) {
    case Opcode::kSend:
    case Opcode::kManagement:
      if (!header.has(Header::kInvalidate)) return kSendFirst + PlaceInRequest(header);
      return header.has(Header::kFirst) ? kSendOnlyWithInvalidate : kSendLastWithInvalidate;
    case Opcode::kWrite:
      return kWriteFirst + PlaceInRequest(header);
    case Opcode::kReadRequest:
      return kReadRequest;
    case Opcode::kCompareSwap:
      return kCompareSwap;
    case Opcode::kFetchAdd:
      return kFetchAdd;
    case Opcode::kFlush:
      return kFlush;
    case Opcode::kAtomicWrite:
      return kAtomicWrite;
    case Opcode::kReadResponse:
      return kReadResponseFirst + PlaceInResponse(header);
    case Opcode::kAtomicAck:
      return kAtomicAcknowledge;
    default:
      return kAcknowledge;
  }
}

int ServiceOf(const Header& header) {
  if (header.service == IBV_QPT_UD) return 0x60;
  return header.service == IBV_QPT_UC ? 0x20 : 0;
}

int SyndromeOf(const Header& header) {
  switch (header.opcode) {
    case Opcode::kRnrNak:
      return 0x20 | header.value % 32;
    case Opcode::kSequenceNak:
      return 0x60;
    case Opcode::kInvalidRequestNak:
      return 0x61;
    case Opcode::kAccessNak:
      return 0x62;
    case Opcode::kOperationNak:
      return 0x63;
    default:
      return 0x1f;  // An ACK from a responder that gives no credits.
  }
}

// What follows the base transport header, up to the padding.
bool AppendBody(const Frame& packet, const PortAddress& source, const PortAddress& destination,
                std::string& body) {
  const Header& header = packet.header;
  WireWriter out(body);
  const auto remote_range = [&] {
    out.Number(8, header.address).Number(4, header.key).Number(4, header.length);
  };
  // The emulator has no message sequence numbers.
  const auto acknowledgement = [&] { out.Number(1, SyndromeOf(header)).Zeros(3); };
  switch (header.opcode) {
    case Opcode::kSend:
    case Opcode::kWrite:
      if (header.service == IBV_QPT_UD) out.Number(4, header.key).Number(4, header.source_qp);
      if (header.opcode == Opcode::kWrite && header.has(Header::kFirst)) remote_range();
      if (header.has(Header::kImmediate)) out.Bytes(BytesOf(header.value));
      if (header.has(Header::kInvalidate)) out.Number(4, header.value);
      out.Bytes(packet.payload.subspan(header.has(Header::kGlobalRoute) ? sizeof(ibv_grh) : 0));
      return true;
    case Opcode::kReadRequest:
      remote_range();
      return true;
    case Opcode::kCompareSwap:
    case Opcode::kFetchAdd: {
      const auto [operand, swap] = Load<AtomicOperands>(packet.payload);
      const bool adds = header.opcode == Opcode::kFetchAdd;
      out.Number(8, header.address).Number(4, header.key);
      out.Number(8, adds ? operand : swap).Number(8, adds ? 0 : operand);
      return true;
    }
    case Opcode::kAtomicWrite:
      out.Number(8, header.address)
          .Number(4, header.key)
          .Number(4, sizeof(uint64_t))
          .Bytes(packet.payload);
      return true;
    case Opcode::kFlush: {
      const auto [length, types, level] = Load<FlushOperands>(packet.payload);
      out.Number(4, level << 4 | types)
          .Number(8, header.address)
          .Number(4, header.key)
          .Number(4, length);
      return true;
    }
    case Opcode::kReadResponse:
      if (header.has(Header::kFirst | Header::kLast)) acknowledgement();
      out.Bytes(packet.payload);
      return true;
    case Opcode::kAtomicAck:
      acknowledgement();
      out.Number(8, Load<uint64_t>(packet.payload));
      return true;
    case Opcode::kManagement:
      out.Number(4, kManagementQkey).Number(4, kGsiQp);
      return AppendMad(packet, source, destination, body);
    case Opcode::kProbe:
    case Opcode::kProbeEcho:
      return false;
    default:
      acknowledgement();
      return true;
  }
}

// A group whose GID is no IPv4 address is shown as 239 and the GID's last three bytes.
uint32_t DestinationOf(const Frame& packet, const PortAddress& port) {
  const Header& header = packet.header;
  if (header.destination_qp != kMulticastQp || !header.has(Header::kGlobalRoute)) return port.ipv4;
  const ibv_gid group = Load<ibv_grh>(packet.payload).dgid;
  const uint32_t low = ntohl(Load<uint32_t>(BytesOf(group).last(4)));
  return IsIpv4Gid(group) ? low : 239U << 24 | (low & 0xffffff);
}

uint64_t MacOf(uint32_t ipv4) {
  return IN_MULTICAST(ipv4) ? 0x01005e'000000 | (ipv4 & 0x7fffff) : 0x02fa'00000000 | ipv4;
}

void AppendIpHeader(uint32_t source, uint32_t destination, size_t size, WireWriter& out) {
  const std::array<uint32_t, 3> words = {0x4500U << 16 | static_cast<uint32_t>(size), IP_DF,
                                         IPDEFTTL << 24 | IPPROTO_UDP << 16};
  uint32_t sum = 0;
  for (const uint32_t word : {words[0], words[1], words[2], source, destination}) {
    sum += (word >> 16) + (word & 0xffff);
  }
  while (sum > 0xffff) sum = (sum >> 16) + (sum & 0xffff);
  out.Number(4, words[0]).Number(4, words[1]).Number(4, words[2] | (sum ^ 0xffff));
  out.Number(4, source).Number(4, destination);
}

uint32_t ExtendCrc(uint32_t crc, absl::string_view bytes) {
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// Ethernet's CRC, with ones for InfiniBand's local header and for all that a router may change.
uint32_t InvariantCrc(absl::string_view from_ip_header) {
  constexpr size_t kHeaders = kIpSize + kUdpSize + kBthSize;
  std::string masked(from_ip_header.substr(0, kHeaders));
  for (const int variant : {1, 8, 10, 11, 26, 27, 32}) masked[variant] = '\xff';
  const uint32_t crc = ExtendCrc(0, std::string(8, '\xff') + masked);
  return ExtendCrc(crc, from_ip_header.substr(kHeaders));
}

}  // namespace

bool AppendRocePacket(const Frame& packet, const PortAddress& from, const PortAddress& to,
                      std::string& out) {
  std::string body;
  if (!AppendBody(packet, from, to, body)) return false;
  const Header& header = packet.header;
  const size_t padding = -body.size() % 4;
  const size_t udp_size = kUdpSize + kBthSize + body.size() + padding + kIcrcSize;
  const uint32_t source = from.ipv4;
  const uint32_t destination = DestinationOf(packet, to);
  const bool is_management = header.opcode == Opcode::kManagement;
  const bool wants_ack =
      header.service == IBV_QPT_RC && IsRequest(header.opcode) && header.has(Header::kLast);

  WireWriter wire(out);
  wire.Number(6, MacOf(destination)).Number(6, MacOf(source)).Number(2, ETHERTYPE_IP);
  const size_t ip_start = out.size();
  AppendIpHeader(source, destination, kIpSize + udp_size, wire);
  // Adapters vary the source port by QP, to spread flows over paths.
  wire.Number(2, 0xc000 | ((header.source_qp ^ header.source_qp >> 8) & 0x3fff));
  wire.Number(2, kRocePort).Number(2, udp_size).Zeros(2);
  wire.Number(1, ServiceOf(header) | OperationOf(header));
  wire.Number(1, (header.has(Header::kSolicited) ? 0x80 : 0) | padding << 4).Number(2, header.pkey);
  wire.Number(4, is_management ? kGsiQp : header.destination_qp);
  wire.Number(1, wants_ack ? 0x80 : 0).Number(3, header.psn);
  out += body;
  wire.Zeros(padding);
  wire.Bytes(BytesOf(htole32(InvariantCrc(absl::string_view(out).substr(ip_start)))));
  return true;
}

}  // namespace fauxband::emu
