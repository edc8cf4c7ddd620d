#include "emu/wire/frame.h"

namespace fauxband::emu {
Frame Frame::Slice(uint32_t skip, uint32_t count) const {
  const uint32_t offset = skip * header.mtu_bytes();
  Frame part = *this;
  part.header.psn = PsnOf(Sequence{header.psn} + skip);
  part.header.payload_size -= offset;
  if (skip > 0) part.header.flags &= ~Header::kFirst;
  if (skip + count < packets()) {
    part.header.payload_size = count * header.mtu_bytes();
    part.header.flags &=
        ~(Header::kLast | Header::kSolicited | Header::kImmediate | Header::kInvalidate);
  }
  part.payload = payload.subspan(offset, part.header.payload_size);
  return part;
}

bool IsWellFormed(const Header& header) {
  if (static_cast<size_t>(header.opcode) >= kOpcodeTraits.size()) return false;
  if (header.payload_size > kMaxPayload) return false;
  if (header.mtu < IBV_MTU_256 || header.mtu > IBV_MTU_4096) return false;
  if ((header.psn | header.source_qp | header.destination_qp) > kPsnMask) return false;
  if (header.has(Header::kGlobalRoute) && header.payload_size < sizeof(ibv_grh)) return false;
  if (header.destination_qp == kMulticastQp && header.opcode == Opcode::kSend &&
      header.service == IBV_QPT_UD && !header.has(Header::kGlobalRoute)) {
    return false;
  }
  switch (header.opcode) {
    case Opcode::kCompareSwap:
    case Opcode::kFetchAdd:
      return header.payload_size == sizeof(AtomicOperands);
    case Opcode::kAtomicAck:
      return header.payload_size == sizeof(uint64_t);
    default:
      return true;
  }
}

Header ReplyTo(const Header& request, Opcode opcode) {
  return {.source_qp = request.destination_qp,
          .destination_qp = request.source_qp,
          .pkey = request.pkey,
          .opcode = opcode,
          .service = request.service,
          .mtu = request.mtu,
          .source_port = request.destination_port,
          .destination_port = request.source_port};
}

}  // namespace fauxband::emu
