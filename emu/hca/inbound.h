// What the responders of all transports share: checking a request and placing its payload.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "emu/hca/queue_pair.h"
#include "emu/wire/frame.h"

namespace fauxband::emu {

// Why a responder does not execute a request.
struct ResponderError {
  enum Kind : uint8_t {
    kNoReceive,
    kInvalidRequest,
    kNoAccess,
    // The same, for a request that has taken a receive.
    kNoAccessWithImmediate,
    kBadInvalidation,
    kReceiveTooSmall,
    kBadReceive,
    kInternalError,
  };

  Kind kind;
  std::string reason;
};

// For a packet with one of the header's kRefuse flags.
ResponderError ForcedError(const Header& header);

// The NAK that tells a reliable requester about it.
Opcode NakFor(ResponderError::Kind kind);
// Takes the QP to ERR, with the completion or the event that goes with the refusal.
void FailQp(QueuePair& qp, const ResponderError& error);

// Checks that the QP allows the operation, and that the key covers the range. On success sets
// `memory`, unless the range is empty: then no key is checked (RC-5).
std::optional<ResponderError> CheckRemoteAccess(QueuePair& qp, uint32_t rkey, uint64_t address,
                                                uint64_t length, unsigned right,
                                                std::byte*& memory);

// A flush has only its rights to check, since all that came before it has been placed.
std::optional<ResponderError> CheckFlush(QueuePair& qp, const Frame& request);
std::optional<ResponderError> WriteAtomically(QueuePair& qp, const Frame& request);
// Sets `word` to what an atomic operation acts on.
std::optional<ResponderError> FindWord(QueuePair& qp, const Header& request, unsigned right,
                                       std::byte*& word);

// Puts `payload` `offset` bytes into the QP's current receive, taking one if need be.
std::optional<ResponderError> PlaceInReceive(QueuePair& qp, uint64_t offset,
                                             std::span<const std::byte> payload);

// A send or a write on a connected QP, from its first packet to its last.
class InboundMessage {
 public:
  explicit InboundMessage(QueuePair& qp) : qp_(qp) {}

  bool in_progress() const { return in_progress_; }

  // Takes the next frame in sequence. After kNoReceive the same frame may be offered again.
  std::optional<ResponderError> Place(const Frame& frame);
  // Follows a Place that succeeded. Separate, so that the ACK can go out between the two (RC-3).
  void CompleteIfLast(const Header& header);
  // Forgets the message. A receive that it took is kept for the next one.
  void Abandon() { in_progress_ = false; }

 private:
  std::optional<ResponderError> CheckShape(const Frame& frame) const;
  std::optional<ResponderError> PlaceSend(const Frame& frame);
  std::optional<ResponderError> PlaceWrite(const Frame& frame);

  QueuePair& qp_;
  bool in_progress_ = false;
  Header first_ = {};
  uint64_t placed_ = 0;
};

}  // namespace fauxband::emu
