#include "emu/wire/mad.h"

#include <algorithm>
#include <optional>

#include "emu/wire/cm_mad.h"

namespace fauxband::emu {
namespace {

constexpr uint8_t kBaseVersion = 1;
constexpr uint8_t kCmVersion = 2;
constexpr uint8_t kProbeVersion = 1;
constexpr uint8_t kSendMethod = 3;
// Locally administered, and so no vendor's.
constexpr uint32_t kOui = 0xfaba0d;
constexpr size_t kRmppHeaderSize = 12;

void WriteMadHeader(MadClass mad_class, uint64_t transaction_id, MadAttribute attribute,
                    WireWriter& out) {
  out.Number(1, kBaseVersion).Number(1, static_cast<uint8_t>(mad_class));
  out.Number(1, mad_class == MadClass::kCm ? kCmVersion : kProbeVersion).Number(1, kSendMethod);
  out.Zeros(4).Number(8, transaction_id).Number(2, static_cast<uint16_t>(attribute)).Zeros(6);
}

// That of the message which it answers. Ours is the id of the side that began the exchange.
uint64_t TransactionIdOf(MadAttribute attribute, const Message& message) {
  using enum MadAttribute;
  if (attribute == kReq || attribute == kRtu || attribute == kSidrReq || attribute == kDreq)
    return message.source_id;
  return message.transaction_id != 0 ? message.transaction_id : message.destination_id;
}

bool WriteCmMad(const Frame& frame, const PacketEnds& ends, WireWriter& out) {
  auto message = Load<Message>(frame.payload);
  const std::optional<MadAttribute> attribute = AttributeOf(message);
  if (!attribute.has_value()) return false;
  message.source_id = SwitchCommId(frame.header.source_qp, message.source_id);
  message.destination_id = SwitchCommId(frame.header.destination_qp, message.destination_id);
  WriteMadHeader(MadClass::kCm, TransactionIdOf(*attribute, message), *attribute, out);
  WriteCmData(*attribute, message, ends, frame.header.pkey, out);
  return true;
}

void WriteProbeMad(const Frame& frame, WireWriter& out) {
  const Header& header = frame.header;
  const size_t end = out.size() + kMadSize;
  WriteMadHeader(MadClass::kVendor, header.value,
                 header.opcode == Opcode::kProbe ? MadAttribute::kProbe : MadAttribute::kProbeEcho,
                 out);
  out.Zeros(kRmppHeaderSize).Number(4, kOui);
  out.Number(4, header.destination_qp).Number(4, header.source_qp).Number(1, header.key);
  const size_t words_size = std::min(frame.payload.size(), end - out.size() - 1);
  out.Number(1, words_size).Bytes(frame.payload.first(words_size));
}

bool ReadProbeMad(MadAttribute attribute, WireReader& in, Header& header, WireWriter& payload) {
  if (attribute != MadAttribute::kProbe && attribute != MadAttribute::kProbeEcho) return false;
  if (in.Skip(kRmppHeaderSize).Number(4) != kOui) return false;
  header.opcode = attribute == MadAttribute::kProbe ? Opcode::kProbe : Opcode::kProbeEcho;
  header.service = IBV_QPT_RC;
  header.destination_qp = in.Number(4);
  header.source_qp = in.Number(4);
  header.key = in.Number(1);
  payload.Bytes(in.Bytes(in.Number(1)));
  return !in.is_cut_short() && (header.destination_qp | header.source_qp) < kMulticastQp;
}

}  // namespace

bool WriteMad(const Frame& frame, const PacketEnds& ends, WireWriter& out) {
  const size_t end = out.size() + kMadSize;
  if (frame.header.opcode != Opcode::kManagement) {
    WriteProbeMad(frame, out);
  } else if (!WriteCmMad(frame, ends, out)) {
    return false;
  }
  out.Zeros(end - out.size());
  return true;
}

bool ReadMad(std::span<const std::byte> mad, const UdpHeaders& headers, Header& header,
             WireWriter& payload) {
  WireReader in(mad);
  if (mad.size() != kMadSize || in.Number(1) != kBaseVersion) return false;
  const auto mad_class = static_cast<MadClass>(in.Number(1));
  const uint8_t version = in.Number(1);
  if (in.Number(1) != kSendMethod) return false;
  const uint64_t transaction_id = in.Skip(4).Number(8);
  const auto attribute = static_cast<MadAttribute>(in.Number(2));
  in.Skip(6);
  if (mad_class == MadClass::kVendor && version == kProbeVersion) {
    header.value = transaction_id;
    return ReadProbeMad(attribute, in, header, payload);
  }
  if (mad_class != MadClass::kCm || version != kCmVersion) return false;
  std::optional<Message> message = ReadCmData(attribute, headers, in);
  if (!message.has_value()) return false;
  message->transaction_id = transaction_id;
  header.opcode = Opcode::kManagement;
  header.source_qp = kGsiQp;
  payload.Bytes(BytesOf(*message));
  return true;
}

}  // namespace fauxband::emu
