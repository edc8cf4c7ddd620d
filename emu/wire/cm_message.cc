#include "emu/wire/cm_message.h"

namespace fauxband::emu {

Header MadHeader(PortId from_port, uint32_t from_qp, PortId to_port, uint32_t to_qp) {
  return {.source_qp = from_qp,
          .destination_qp = to_qp,
          .payload_size = sizeof(Message),
          .pkey = kDefaultPkey,
          .opcode = Opcode::kManagement,
          .service = IBV_QPT_UD,
          .flags = Header::kFirst | Header::kLast,
          .mtu = IBV_MTU_4096,
          .source_port = from_port,
          .destination_port = to_port};
}

std::optional<Message> AnswerForNoConnection(const Message& message) {
  using enum Message::Kind;
  if (message.kind != kReq && message.kind != kRep && message.kind != kDreq) return std::nullopt;
  Message answer = {.kind = message.kind == kDreq ? kDrep : kRej,
                    .space = message.space,
                    .abnormal = 1,
                    .mtu = message.mtu,
                    .answers = message.kind,
                    .source_id = message.kind != kReq ? message.destination_id : 0,
                    .destination_id = message.source_id,
                    .transaction_id = message.transaction_id,
                    .source = message.destination};
  if (answer.kind == kRej)
    answer.reason = message.destination_id == 0 ? RejectReason::kNoListener : RejectReason::kStale;
  if (message.kind == kReq)
    answer.private_data_size = message.space == PortSpace::kDatagram ? kSidrRepData : kRejData;
  return answer;
}

}  // namespace fauxband::emu
