#include "emu/hca/inbound.h"

#include "absl/strings/str_cat.h"
#include "emu/hca/adapter.h"
#include "emu/hca/guarded_memory.h"

namespace fauxband::emu {
namespace {

std::optional<Refusal> AsRefusal(Refusal::Kind kind, const absl::Status& error) {
  if (error.ok()) return std::nullopt;
  return Refusal{kind, absl::StrCat(error.message())};
}

const char* OperationName(ibv_access_flags right) {
  if (right == IBV_ACCESS_REMOTE_READ) return "reads";
  return right == IBV_ACCESS_REMOTE_WRITE ? "writes" : "atomics";
}

}  // namespace

[[gnu::cold, gnu::noinline]] Refusal ForcedRefusal(const Header& header) {
  const uint8_t how = header.flags & Header::kRefuseOperation;
  Refusal refusal = {Refusal::kInternalError, "it was chosen to fail"};
  if (how == Header::kRefuseAsInvalid) refusal.kind = Refusal::kInvalidRequest;
  if (how == Header::kRefuseAccess) refusal.kind = Refusal::kNoAccess;
  return refusal;
}

Opcode NakFor(Refusal::Kind kind) {
  switch (kind) {
    case Refusal::kNoReceive:
      return Opcode::kRnrNak;
    case Refusal::kNoAccess:
      return Opcode::kAccessNak;
    case Refusal::kBadReceive:
    case Refusal::kInternalError:
      return Opcode::kOperationNak;
    default:
      return Opcode::kInvalidRequestNak;
  }
}

[[gnu::cold, gnu::noinline]] void FailQp(QueuePair& qp, const Refusal& refusal) {
  switch (refusal.kind) {
    case Refusal::kReceiveTooSmall:
      return qp.FailReceive(IBV_WC_LOC_LEN_ERR, refusal.reason);
    case Refusal::kBadReceive:
      return qp.FailReceive(IBV_WC_LOC_PROT_ERR, refusal.reason);
    case Refusal::kInternalError:
      return qp.Fail(IBV_EVENT_QP_FATAL, "failed on a request of its peer: " + refusal.reason);
    default:
      return qp.Fail(
          refusal.kind == Refusal::kNoAccess ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR,
          "refused a request of its peer: " + refusal.reason);
  }
}

std::optional<Refusal> CheckRemoteAccess(QueuePair& qp, uint32_t rkey, uint64_t address,
                                         uint64_t length, ibv_access_flags right,
                                         std::byte*& memory) {
  if ((qp.attributes().qp_access_flags & right) == 0) {
    return Refusal{Refusal::kInvalidRequest,
                   absl::StrFormat("the qp_access_flags of qp 0x%06x do not allow remote %s",
                                   qp.number(), OperationName(right))};
  }
  if (length == 0) return std::nullopt;
  const auto resolved =
      qp.adapter().keys().ResolveRemote(qp.accessor(), rkey, address, length, right);
  if (!resolved.ok()) {
    return Refusal{Refusal::kNoAccess,
                   absl::StrFormat("on %s, %s", qp.adapter().name(), resolved.status().message())};
  }
  memory = *resolved;
  return std::nullopt;
}

std::optional<Refusal> PlaceInReceive(QueuePair& qp, uint64_t offset,
                                      std::span<const std::byte> payload) {
  const TakenReceive* receive = qp.TakeReceive();
  if (receive == nullptr) return Refusal{Refusal::kNoReceive};
  if (const uint64_t room = TotalLength(receive->list); offset + payload.size() > room) {
    return Refusal{
        Refusal::kReceiveTooSmall,
        absl::StrFormat("the receive has room for %d bytes; the message needs %d or more", room,
                        offset + payload.size())};
  }
  return AsRefusal(
      Refusal::kBadReceive,
      qp.adapter().keys().Scatter(qp.receive_accessor(), receive->list, offset, payload));
}

std::optional<Refusal> InboundMessage::Place(const Frame& frame) {
  if (auto refusal = CheckShape(frame)) return refusal;
  if (!in_progress_) {
    first_ = frame.header;
    placed_ = 0;
  }
  if (auto refusal = first_.opcode == Opcode::kSend ? PlaceSend(frame) : PlaceWrite(frame)) {
    return refusal;
  }
  placed_ += frame.header.payload_size;
  in_progress_ = !frame.header.has(Header::kLast);
  return std::nullopt;
}

void InboundMessage::CompleteIfLast(const Header& header) {
  if (in_progress_) return;
  if (header.opcode == Opcode::kSend || header.has(Header::kImmediate)) {
    qp_.CompleteReceive(header, placed_);
  }
}

std::optional<Refusal> InboundMessage::CheckShape(const Frame& frame) const {
  const Header& header = frame.header;
  if (header.has(Header::kFirst) == in_progress_ ||
      (in_progress_ && header.opcode != first_.opcode)) {
    return Refusal{Refusal::kInvalidRequest, "the packet does not continue the current message"};
  }
  const uint32_t mtu = qp_.mtu();
  const bool is_one_short_packet =
      header.has(Header::kLast) && frame.packets() == 1 && header.payload_size <= mtu;
  if (header.mtu_bytes() != mtu && !is_one_short_packet) {
    return Refusal{Refusal::kInvalidRequest,
                   absl::StrFormat("the sender's path MTU is %d and the receiver's is %d",
                                   header.mtu_bytes(), mtu)};
  }
  return std::nullopt;
}

std::optional<Refusal> InboundMessage::PlaceSend(const Frame& frame) {
  if (auto refusal = PlaceInReceive(qp_, placed_, frame.payload)) return refusal;
  if (!frame.header.has(Header::kInvalidate)) return std::nullopt;
  return AsRefusal(Refusal::kInvalidRequest,
                   MemoryWindow::Invalidate(qp_.accessor(), frame.header.value));
}

std::optional<Refusal> InboundMessage::PlaceWrite(const Frame& frame) {
  const std::span<const std::byte> payload = frame.payload;
  const uint64_t end = placed_ + payload.size();
  if (frame.header.has(Header::kLast) ? end != first_.length : end >= first_.length) {
    return Refusal{Refusal::kInvalidRequest, "the write's packets do not add up to its length"};
  }
  // The whole range each time, so that a write which does not fit changes no byte.
  std::byte* memory = nullptr;
  if (auto refusal = CheckRemoteAccess(qp_, first_.key, first_.address, first_.length,
                                       IBV_ACCESS_REMOTE_WRITE, memory)) {
    return refusal;
  }
  if (frame.header.has(Header::kImmediate) && qp_.TakeReceive() == nullptr) {
    return Refusal{Refusal::kNoReceive};
  }
  if (WriteMemory(payload, memory + placed_)) return std::nullopt;
  return AsRefusal(Refusal::kNoAccess, UnmappedError(first_.key));
}

}  // namespace fauxband::emu
