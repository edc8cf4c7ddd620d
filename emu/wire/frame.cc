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
    part.header.wants_ack = false;
    part.header.flags &=
        ~(Header::kLast | Header::kSolicited | Header::kImmediate | Header::kInvalidate);
  }
  part.payload = payload.subspan(offset, part.header.payload_size);
  return part;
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

Frame EchoOf(const Header& probe, absl::string_view trouble, Echo kind) {
  Header echo = ReplyTo(probe, Opcode::kProbeEcho);
  echo.key = static_cast<uint32_t>(kind);
  echo.value = probe.value;
  echo.payload_size = trouble.size();
  return {echo, std::as_bytes(std::span(trouble))};
}

}  // namespace fauxband::emu
