#include "emu/wire/roce.h"

#include <netinet/ip.h>

#include <algorithm>
#include <bit>

#include "emu/wire/mad.h"
#include "emu/wire/wire_reader.h"
#include "emu/wire/wire_writer.h"

namespace fauxband::emu {
namespace {

constexpr uint32_t kManagementQkey = 0x80010000;

// The high three bits of the BTH's opcode.
enum BthService : uint8_t { kRc = 0x00, kUc = 0x20, kUd = 0x60 };

constexpr uint8_t kOnly = Header::kFirst | Header::kLast;
constexpr uint8_t kPlaceFlags = kOnly | Header::kImmediate | Header::kInvalidate;

// What the low five bits of the BTH's opcode stand for.
struct BthOperation {
  uint8_t code;
  Opcode opcode;
  uint8_t flags;
};

constexpr auto kBthOperations = std::to_array<BthOperation>({
    {0x00, Opcode::kSend, Header::kFirst},
    {0x01, Opcode::kSend, 0},
    {0x02, Opcode::kSend, Header::kLast},
    {0x03, Opcode::kSend, Header::kLast | Header::kImmediate},
    {0x04, Opcode::kSend, kOnly},
    {0x05, Opcode::kSend, kOnly | Header::kImmediate},
    {0x06, Opcode::kWrite, Header::kFirst},
    {0x07, Opcode::kWrite, 0},
    {0x08, Opcode::kWrite, Header::kLast},
    {0x09, Opcode::kWrite, Header::kLast | Header::kImmediate},
    {0x0a, Opcode::kWrite, kOnly},
    {0x0b, Opcode::kWrite, kOnly | Header::kImmediate},
    {0x0c, Opcode::kReadRequest, kOnly},
    {0x0d, Opcode::kReadResponse, Header::kFirst},
    {0x0e, Opcode::kReadResponse, 0},
    {0x0f, Opcode::kReadResponse, Header::kLast},
    {0x10, Opcode::kReadResponse, kOnly},
    {0x11, Opcode::kAck, kOnly},
    {0x12, Opcode::kAtomicAck, kOnly},
    {0x13, Opcode::kCompareSwap, kOnly},
    {0x14, Opcode::kFetchAdd, kOnly},
    {0x16, Opcode::kSend, Header::kLast | Header::kInvalidate},
    {0x17, Opcode::kSend, kOnly | Header::kInvalidate},
    {0x1c, Opcode::kFlush, kOnly},
    {0x1d, Opcode::kAtomicWrite, kOnly},
});
constexpr uint8_t kSendOnly = 0x04;
constexpr uint8_t kSendOnlyWithImmediate = 0x05;
constexpr uint8_t kLastOperationOfUc = 0x0b;
constexpr uint8_t kAcknowledge = 0x11;

// The AETH's syndrome: a kind in the high three bits, and a code in the rest.
constexpr uint8_t kAckWithoutCredits = 0x1f;
constexpr uint8_t kRnrSyndrome = 0x20;
constexpr uint8_t kNakSyndrome = 0x60;
// By their codes.
constexpr std::array kNaks = {Opcode::kSequenceNak, Opcode::kInvalidRequestNak, Opcode::kAccessNak,
                              Opcode::kOperationNak};

uint8_t BthOpcodeOf(const Header& header) {
  if (IsMad(header.opcode)) return kUd | kSendOnly;
  const uint8_t flags = TraitsOf(header.opcode).is_segmented ? header.flags & kPlaceFlags : kOnly;
  const auto* operation = std::ranges::find_if(kBthOperations, [&](const BthOperation& each) {
    return each.opcode == header.opcode && each.flags == flags;
  });
  // Only the NAKs are not in the table.
  const uint8_t code = operation != kBthOperations.end() ? operation->code : kAcknowledge;
  if (header.service == IBV_QPT_UD) return kUd | code;
  return (header.service == IBV_QPT_UC ? kUc : kRc) | code;
}

void WriteAeth(const Header& header, WireWriter& out) {
  uint8_t syndrome = kAckWithoutCredits;
  if (header.opcode == Opcode::kRnrNak) syndrome = kRnrSyndrome | header.value % 32;
  if (const auto* nak = std::ranges::find(kNaks, header.opcode); nak != kNaks.end())
    syndrome = kNakSyndrome | (nak - kNaks.begin());
  out.Number(1, syndrome).Number(3, header.length);
}

void WriteReth(const Header& header, uint32_t length, WireWriter& out) {
  out.Number(8, header.address).Number(4, header.key).Number(4, length);
}

// What follows the BTH, up to the padding.
void WriteBody(const Frame& packet, WireWriter& out) {
  const Header& header = packet.header;
  switch (header.opcode) {
    case Opcode::kSend:
    case Opcode::kWrite:
      if (header.service == IBV_QPT_UD) out.Number(4, header.key).Number(4, header.source_qp);
      if (header.opcode == Opcode::kWrite && header.has(Header::kFirst))
        WriteReth(header, header.length, out);
      if (header.has(Header::kImmediate)) out.Bytes(BytesOf(header.value));
      if (header.has(Header::kInvalidate)) out.Number(4, header.value);
      out.Bytes(packet.data());
      return;
    case Opcode::kReadRequest:
      return WriteReth(header, header.length, out);
    case Opcode::kCompareSwap:
    case Opcode::kFetchAdd: {
      const auto [operand, swap] = Load<AtomicOperands>(packet.payload);
      const bool adds = header.opcode == Opcode::kFetchAdd;
      out.Number(8, header.address).Number(4, header.key);
      out.Number(8, adds ? operand : swap).Number(8, adds ? 0 : operand);
      return;
    }
    case Opcode::kAtomicWrite:
      WriteReth(header, sizeof(uint64_t), out);
      out.Bytes(packet.payload);
      return;
    case Opcode::kFlush: {
      const auto [length, types, level] = Load<FlushOperands>(packet.payload);
      out.Number(4, level << 4 | types);
      return WriteReth(header, length, out);
    }
    case Opcode::kReadResponse:
      if (header.has(kOnly)) WriteAeth(header, out);
      out.Bytes(packet.payload);
      return;
    case Opcode::kAtomicAck:
      WriteAeth(header, out);
      out.Number(8, Load<uint64_t>(packet.payload));
      return;
    default:
      return WriteAeth(header, out);
  }
}

// Sets all that the BTH has but the padding, which it returns. Nothing if the adapter lacks the
// opcode or the version.
std::optional<size_t> ReadBth(WireReader& in, Header& header) {
  const uint8_t opcode = in.Number(1);
  const uint8_t service = opcode & 0xe0;
  const uint8_t code = opcode & 0x1f;
  const uint8_t bits = in.Number(1);
  const auto* operation = std::ranges::find(kBthOperations, code, &BthOperation::code);
  const bool is_offered = service == kRc || (service == kUc && code <= kLastOperationOfUc) ||
                          (service == kUd && (code == kSendOnly || code == kSendOnlyWithImmediate));
  if (operation == kBthOperations.end() || !is_offered || (bits & 0x0f) != 0) return std::nullopt;
  header.opcode = operation->opcode;
  header.service = service == kRc ? IBV_QPT_RC : (service == kUc ? IBV_QPT_UC : IBV_QPT_UD);
  header.flags = operation->flags | ((bits & 0x80) != 0 ? Header::kSolicited : 0);
  header.pkey = in.Number(2);
  header.destination_qp = in.Skip(1).Number(3);
  header.wants_ack = (in.Number(1) & 0x80) != 0;
  header.psn = in.Number(3);
  return bits >> 4 & 3;
}

// False for a syndrome that is reserved, or that the packet may not have.
bool ReadAeth(WireReader& in, Header& header) {
  const uint8_t syndrome = in.Number(1);
  const uint8_t kind = syndrome & 0xe0;
  const uint8_t code = syndrome & 0x1f;
  header.length = in.Number(3);
  if (kind == 0) return true;
  if (header.opcode != Opcode::kAck) return false;
  if (kind == kRnrSyndrome) {
    header.opcode = Opcode::kRnrNak;
    header.value = code;
    return true;
  }
  if (kind != kNakSyndrome || code >= kNaks.size()) return false;
  header.opcode = kNaks[code];
  return true;
}

void ReadReth(WireReader& in, Header& header) {
  header.address = in.Number(8);
  header.key = in.Number(4);
  header.length = in.Number(4);
}

// Reads the headers that follow the BTH. Operands go to `operands`, as a frame's payload has them.
bool ReadExtendedHeaders(WireReader& in, Header& header, WireWriter& operands) {
  switch (header.opcode) {
    case Opcode::kSend:
    case Opcode::kWrite:
      if (header.service == IBV_QPT_UD) {
        header.key = in.Number(4);
        header.source_qp = in.Skip(1).Number(3);
      }
      if (header.opcode == Opcode::kWrite && header.has(Header::kFirst)) ReadReth(in, header);
      if (header.has(Header::kImmediate)) header.value = htonl(in.Number(4));
      if (header.has(Header::kInvalidate)) header.value = in.Number(4);
      return true;
    case Opcode::kReadRequest:
      ReadReth(in, header);
      return true;
    case Opcode::kCompareSwap:
    case Opcode::kFetchAdd: {
      header.address = in.Number(8);
      header.key = in.Number(4);
      header.length = sizeof(uint64_t);
      const uint64_t swap_or_add = in.Number(8);
      const uint64_t compare = in.Number(8);
      operands.Bytes(BytesOf(header.opcode == Opcode::kFetchAdd
                                 ? AtomicOperands{swap_or_add, 0}
                                 : AtomicOperands{compare, swap_or_add}));
      return true;
    }
    case Opcode::kAtomicWrite:
      ReadReth(in, header);
      operands.Bytes(in.Bytes(sizeof(uint64_t)));
      return header.length == sizeof(uint64_t);
    case Opcode::kFlush: {
      const uint32_t feth = in.Number(4);
      ReadReth(in, header);
      operands.Bytes(BytesOf(FlushOperands{header.length, feth & 0xf, feth >> 4 & 3}));
      return true;
    }
    case Opcode::kReadResponse:
      return !header.has(kOnly) || ReadAeth(in, header);
    case Opcode::kAtomicAck: {
      const bool is_ack = ReadAeth(in, header);
      operands.Bytes(BytesOf(in.Number(8)));
      return is_ack;
    }
    default:
      return ReadAeth(in, header);
  }
}

// A packet that does not end its message is full, and so shows the sender's path MTU.
bool ReadMtu(size_t payload_size, Header& header) {
  if (payload_size > header.mtu_bytes()) return false;
  if (header.has(Header::kLast)) return true;
  if (!std::has_single_bit(payload_size) || payload_size < MtuBytes(IBV_MTU_256)) return false;
  header.mtu = MtuCode(payload_size);
  return true;
}

ibv_grh RoutingHeaderOf(const UdpHeaders& headers, size_t payload_size) {
  return {.version_tclass_flow = htonl(6U << 28),
          .paylen = htons(payload_size),
          .next_hdr = IPPROTO_UDP,
          .hop_limit = IPDEFTTL,
          .sgid = GidOf(headers.source),
          .dgid = GidOf(headers.destination)};
}

}  // namespace

std::span<std::byte> EncodePacket(const Frame& packet, const PacketEnds& ends, PacketRoom room) {
  const Header& header = packet.header;
  const bool is_mad = IsMad(header.opcode);
  WireWriter body(room.subspan(kBthSize));
  if (is_mad) {
    body.Number(4, kManagementQkey).Number(4, kGsiQp);
    if (!WriteMad(packet, ends, body)) return {};
  } else {
    WriteBody(packet, body);
  }
  const size_t padding = -body.size() % 4;
  body.Zeros(padding + kIcrcSize);

  const bool wants_ack = header.service == IBV_QPT_RC && IsRequest(header.opcode) &&
                         (header.has(Header::kLast) || header.wants_ack);
  WireWriter bth(room);
  bth.Number(1, BthOpcodeOf(header));
  bth.Number(1, (header.has(Header::kSolicited) ? 0x80 : 0) | padding << 4).Number(2, header.pkey);
  bth.Number(4, is_mad ? kGsiQp : header.destination_qp);
  bth.Number(1, wants_ack ? 0x80 : 0).Number(3, header.psn);
  return room.first(kBthSize + body.size());
}

std::optional<Frame> PacketDecoder::Decode(std::span<const std::byte> packet,
                                           const UdpHeaders& headers) {
  if (packet.size() < kBthSize + kIcrcSize || packet.size() > kMaxPacketSize ||
      packet.size() % 4 != 0) {
    return std::nullopt;
  }
  WireReader in(packet.first(packet.size() - kIcrcSize));
  WireWriter staged(staged_);
  Header header = {.mtu = IBV_MTU_4096};
  const std::optional<size_t> padding = ReadBth(in, header);
  if (!padding.has_value() || !ReadExtendedHeaders(in, header, staged) || in.is_cut_short() ||
      *padding > in.rest().size()) {
    return std::nullopt;
  }
  std::span<const std::byte> payload = in.rest().first(in.rest().size() - *padding);
  if (!TraitsOf(header.opcode).is_segmented) {
    if (!in.rest().empty()) return std::nullopt;
    payload = staged.written();
  } else if (!ReadMtu(payload.size(), header)) {
    return std::nullopt;
  }

  if (header.destination_qp == kGsiQp) {
    if (header.service != IBV_QPT_UD || header.key != kManagementQkey ||
        header.has(Header::kImmediate) || !ReadMad(payload, headers, header, staged)) {
      return std::nullopt;
    }
    payload = staged.written();
  } else if (header.service == IBV_QPT_UD) {
    header.flags |= Header::kGlobalRoute;
    payload =
        staged.Bytes(BytesOf(RoutingHeaderOf(headers, payload.size()))).Bytes(payload).written();
  }
  header.payload_size = payload.size();
  return Frame{header, payload};
}

}  // namespace fauxband::emu
