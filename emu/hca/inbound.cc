#include "emu/hca/inbound.h"

#include "absl/strings/str_cat.h"
#include "base/newer_verbs.h"
#include "emu/hca/adapter.h"
#include "emu/hca/node.h"

namespace fauxband::emu {
namespace {

std::optional<ResponderError> AsResponderError(ResponderError::Kind kind,
                                               const absl::Status& error) {
  if (error.ok()) return std::nullopt;
  return ResponderError{kind, absl::StrCat(error.message())};
}

const char* OperationName(unsigned right) {
  if ((right & kFlushRights) != 0) return "flushes of that type";
  if (right == IBV_ACCESS_REMOTE_READ) return "reads";
  return right == IBV_ACCESS_REMOTE_WRITE ? "writes" : "atomics";
}

}  // namespace

[[gnu::cold, gnu::noinline]] ResponderError ForcedError(const Header& header) {
  const uint8_t how = header.flags & Header::kRefuseOperation;
  ResponderError error = {ResponderError::kInternalError, "it was chosen to fail"};
  if (how == Header::kRefuseAsInvalid) error.kind = ResponderError::kInvalidRequest;
  if (how == Header::kRefuseAccess) error.kind = ResponderError::kNoAccess;
  return error;
}

Opcode NakFor(ResponderError::Kind kind) {
  switch (kind) {
    case ResponderError::kNoReceive:
      return Opcode::kRnrNak;
    case ResponderError::kNoAccess:
    case ResponderError::kNoAccessWithImmediate:
    case ResponderError::kBadInvalidation:
      return Opcode::kAccessNak;
    case ResponderError::kBadReceive:
    case ResponderError::kInternalError:
      return Opcode::kOperationNak;
    default:
      return Opcode::kInvalidRequestNak;
  }
}

[[gnu::cold, gnu::noinline]] void FailQp(QueuePair& qp, const ResponderError& error) {
  switch (error.kind) {
    case ResponderError::kReceiveTooSmall:
      return qp.FailReceive(IBV_WC_LOC_LEN_ERR, error.reason);
    case ResponderError::kBadReceive:
      return qp.FailReceive(IBV_WC_LOC_PROT_ERR, error.reason);
    case ResponderError::kNoAccessWithImmediate:
      return qp.FailReceive(IBV_WC_LOC_ACCESS_ERR, error.reason);
    case ResponderError::kBadInvalidation:
      return qp.FailReceive(IBV_WC_MW_BIND_ERR, error.reason);
    case ResponderError::kInternalError:
      return qp.Fail(IBV_EVENT_QP_FATAL, "failed on a request of its peer: " + error.reason);
    default:
      return qp.Fail(
          error.kind == ResponderError::kNoAccess ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR,
          "refused a request of its peer: " + error.reason);
  }
}

std::optional<ResponderError> CheckRemoteAccess(QueuePair& qp, uint32_t rkey, uint64_t address,
                                                uint64_t length, unsigned right,
                                                std::byte*& memory) {
  if ((qp.attributes().qp_access_flags & right) != right) {
    return ResponderError{ResponderError::kInvalidRequest,
                          absl::StrFormat("the qp_access_flags of qp 0x%06x do not allow remote %s",
                                          qp.number(), OperationName(right))};
  }
  if (length == 0) return std::nullopt;
  const auto resolved =
      qp.adapter().keys().ResolveRemote(qp.accessor(), rkey, address, length, right);
  if (!resolved.ok()) {
    return ResponderError{
        ResponderError::kNoAccess,
        absl::StrFormat("on %s, %s", qp.adapter().label(), resolved.status().message())};
  }
  memory = *resolved;
  qp.observers().Tell(&Observer::BeforeRemoteAccess, qp, rkey, std::span(memory, length), right);
  return std::nullopt;
}

std::optional<ResponderError> FindWord(QueuePair& qp, const Header& request, unsigned right,
                                       std::byte*& word) {
  if (request.address % sizeof(uint64_t) == 0) {
    if (auto error =
            CheckRemoteAccess(qp, request.key, request.address, sizeof(uint64_t), right, word))
      return error;
    if (reinterpret_cast<uintptr_t>(word) % sizeof(uint64_t) == 0) return std::nullopt;
  }
  return ResponderError{
      ResponderError::kInvalidRequest,
      absl::StrFormat("the word at %#x is not aligned to 8 bytes", request.address)};
}

std::optional<ResponderError> WriteAtomically(QueuePair& qp, const Frame& request) {
  if (auto error = AsResponderError(ResponderError::kInvalidRequest,
                                    qp.adapter().Require(&Features::atomic_write, "atomic write")))
    return error;
  std::byte* word = nullptr;
  if (auto error = FindWord(qp, request.header, IBV_ACCESS_REMOTE_WRITE, word)) return error;
  if (qp.node().dma().Write(qp.TagFor(DmaTag::Cause::kPeerRequest), request.payload, word))
    return std::nullopt;
  return AsResponderError(ResponderError::kNoAccess, UnmappedError(request.header.key));
}

std::optional<ResponderError> CheckFlush(QueuePair& qp, const Frame& request) {
  const auto [length, types, level] = Load<FlushOperands>(request.payload);
  if (types == 0 || types > kFlushTypes || level > kFlushWholeRegion) {
    return ResponderError{
        ResponderError::kInvalidRequest,
        absl::StrFormat("there is no flush of type %d and level %d", types, level)};
  }
  const KeyEntry* region = qp.adapter().keys().Find(request.header.key);
  const bool is_whole = level == kFlushWholeRegion;
  std::byte* memory = nullptr;
  return CheckRemoteAccess(qp, request.header.key,
                           is_whole && region != nullptr ? region->address : request.header.address,
                           is_whole ? 1 : length, types << kFlushRightsShift, memory);
}

std::optional<ResponderError> PlaceInReceive(QueuePair& qp, uint64_t offset,
                                             std::span<const std::byte> payload) {
  const TakenReceive* receive = qp.TakeReceive();
  if (receive == nullptr) return ResponderError{ResponderError::kNoReceive};
  if (const uint64_t room = TotalLength(receive->list); offset + payload.size() > room) {
    return ResponderError{
        ResponderError::kReceiveTooSmall,
        absl::StrFormat("the receive has room for %d bytes; the message needs %d or more", room,
                        offset + payload.size())};
  }
  return AsResponderError(
      ResponderError::kBadReceive,
      qp.adapter().keys().Scatter(qp.receive_accessor(),
                                  qp.TagFor(DmaTag::Cause::kReceiveQueue, receive->wr_id),
                                  receive->list, offset, payload));
}

std::optional<ResponderError> InboundMessage::Place(const Frame& frame) {
  if (auto error = CheckShape(frame)) return error;
  if (!in_progress_) {
    first_ = frame.header;
    placed_ = 0;
  }
  if (auto error = first_.opcode == Opcode::kSend ? PlaceSend(frame) : PlaceWrite(frame)) {
    return error;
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

std::optional<ResponderError> InboundMessage::CheckShape(const Frame& frame) const {
  const Header& header = frame.header;
  if (header.has(Header::kFirst) == in_progress_ ||
      (in_progress_ && header.opcode != first_.opcode)) {
    return ResponderError{ResponderError::kInvalidRequest,
                          "the packet does not continue the current message"};
  }
  const uint32_t mtu = qp_.mtu();
  const bool is_one_short_packet =
      header.has(Header::kLast) && frame.packets() == 1 && header.payload_size <= mtu;
  if (header.mtu_bytes() != mtu && !is_one_short_packet) {
    return ResponderError{ResponderError::kInvalidRequest,
                          absl::StrFormat("the sender's path MTU is %d and the receiver's is %d",
                                          header.mtu_bytes(), mtu)};
  }
  return std::nullopt;
}

std::optional<ResponderError> InboundMessage::PlaceSend(const Frame& frame) {
  if (auto error = PlaceInReceive(qp_, placed_, frame.payload)) return error;
  if (!frame.header.has(Header::kInvalidate)) return std::nullopt;
  return AsResponderError(ResponderError::kBadInvalidation,
                          MemoryWindow::Invalidate(qp_.accessor(), frame.header.value));
}

std::optional<ResponderError> InboundMessage::PlaceWrite(const Frame& frame) {
  const std::span<const std::byte> payload = frame.payload;
  const uint64_t end = placed_ + payload.size();
  if (frame.header.has(Header::kLast) ? end != first_.length : end >= first_.length) {
    return ResponderError{ResponderError::kInvalidRequest,
                          "the write's packets do not add up to its length"};
  }
  // The whole range each time, so that a write which does not fit changes no byte.
  std::byte* memory = nullptr;
  if (auto error = CheckRemoteAccess(qp_, first_.key, first_.address, first_.length,
                                     IBV_ACCESS_REMOTE_WRITE, memory)) {
    // RC-5: only the packet that has the immediate data takes a receive.
    if (error->kind != ResponderError::kNoAccess || !frame.header.has(Header::kImmediate) ||
        frame.packets() > 1)
      return error;
    error->kind = qp_.TakeReceive() != nullptr ? ResponderError::kNoAccessWithImmediate
                                               : ResponderError::kNoReceive;
    return error;
  }
  if (frame.header.has(Header::kImmediate) && qp_.TakeReceive() == nullptr) {
    return ResponderError{ResponderError::kNoReceive};
  }
  if (qp_.node().dma().Write(qp_.TagFor(DmaTag::Cause::kPeerRequest), payload, memory + placed_))
    return std::nullopt;
  return AsResponderError(ResponderError::kNoAccess, UnmappedError(first_.key));
}

}  // namespace fauxband::emu
