// What travels between adapters.

#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/strings/string_view.h"
#include "base/mtu.h"
#include "emu/wire/numbers.h"

namespace fauxband::emu {

enum class Opcode : uint8_t {
  // From a requester.
  kSend,
  kWrite,
  kReadRequest,
  kCompareSwap,  // The payload is AtomicOperands.
  kFetchAdd,     // Likewise.
  // An empty read response answers these two.
  kAtomicWrite,  // The payload is the word.
  kFlush,        // The payload is FlushOperands.

  // From a responder.
  kReadResponse,
  kAtomicAck,  // The payload is the word's old value.
  kAck,
  kSequenceNak,
  kRnrNak,
  // These three end the connection. The payload says why, in words.
  kInvalidRequestNak,
  kAccessNak,
  kOperationNak,

  // A CM MAD. The payload is a Message.
  kManagement,

  // Hardware answers while its process is stopped or slow, and we cannot. So before a requester
  // counts a timeout it sends a probe, which the peer echoes once it has answered all that came
  // before. Probes are not part of the emulated network: filters never see them. An echo's payload
  // may say, in words, why the peer does not answer. A probe without kFirst repeats an earlier one.
  // On the wire only the last timeout is preceded by a probe, which only Fauxband answers.
  kProbe,
  kProbeEcho,
};

// The `key` of a kProbeEcho.
enum class Echo : uint8_t {
  // The peer has answered all that it will.
  kFinal,
  // From the wire's gateway: the peer's process lives, and its own echo will follow.
  kPending,
  // The peer has fallen so far behind that its socket has dropped packets.
  kOverrun,
};

struct OpcodeTraits {
  // Sent by a requester, to a responder.
  bool is_request = false;
  // A request that no ACK can answer, such as a read or an atomic.
  bool expects_data = false;
  bool is_atomic = false;
  // Its payload is cut into packets at the path MTU.
  bool is_segmented = false;
  // Exists only between emulators. Faults pass over it.
  bool is_probe = false;
  // If not 0, the size that its payload must have.
  uint8_t operands_size = 0;
};

// By Opcode.
inline constexpr auto kOpcodeTraits = std::to_array<OpcodeTraits>({
    /*kSend*/ {.is_request = true, .is_segmented = true},
    /*kWrite*/ {.is_request = true, .is_segmented = true},
    /*kReadRequest*/ {.is_request = true, .expects_data = true},
    /*kCompareSwap*/
    {.is_request = true, .expects_data = true, .is_atomic = true, .operands_size = 16},
    /*kFetchAdd*/
    {.is_request = true, .expects_data = true, .is_atomic = true, .operands_size = 16},
    /*kAtomicWrite*/ {.is_request = true, .expects_data = true, .operands_size = 8},
    /*kFlush*/ {.is_request = true, .expects_data = true, .operands_size = 16},
    /*kReadResponse*/ {.is_segmented = true},
    /*kAtomicAck*/ {.operands_size = 8},
    /*kAck*/ {},
    /*kSequenceNak*/ {},
    /*kRnrNak*/ {},
    /*kInvalidRequestNak*/ {},
    /*kAccessNak*/ {},
    /*kOperationNak*/ {},
    /*kManagement*/ {},
    /*kProbe*/ {.is_probe = true},
    /*kProbeEcho*/ {.is_probe = true},
});
static_assert(kOpcodeTraits.size() == static_cast<size_t>(Opcode::kProbeEcho) + 1);

constexpr const OpcodeTraits& TraitsOf(Opcode opcode) {
  return kOpcodeTraits[static_cast<size_t>(opcode)];
}
constexpr bool IsRequest(Opcode opcode) { return TraitsOf(opcode).is_request; }
// Whether its packet goes to QP 1.
constexpr bool IsMad(Opcode opcode) {
  return opcode == Opcode::kManagement || TraitsOf(opcode).is_probe;
}

struct AtomicOperands {
  uint64_t compare_or_add;
  uint64_t swap;
};

struct FlushOperands {
  uint64_t length;
  uint32_t types;
  uint32_t level;
};

struct Header {
  static constexpr uint8_t kFirst = 1 << 0;  // Starts its message.
  static constexpr uint8_t kLast = 1 << 1;   // Ends its message.
  static constexpr uint8_t kSolicited = 1 << 2;
  static constexpr uint8_t kImmediate = 1 << 3;
  static constexpr uint8_t kInvalidate = 1 << 4;
  static constexpr uint8_t kGlobalRoute = 1 << 5;  // UD: the payload starts with an ibv_grh.
  // Two bits that no real packet has: a fault rule wants the responder to refuse it in this way.
  static constexpr uint8_t kRefuseAsInvalid = 1 << 6;
  static constexpr uint8_t kRefuseAccess = 2 << 6;
  static constexpr uint8_t kRefuseOperation = 3 << 6;

  bool has(uint8_t flag) const { return (flags & flag) != 0; }
  uint32_t mtu_bytes() const { return MtuBytes(mtu); }

  uint64_t address;
  uint32_t key;     // An rkey; for UD, the Q_Key.
  uint32_t length;  // Of the whole write or read. In a response, the MSN.
  // Immediate data, the key to invalidate, an RNR NAK's timer, or a probe's number.
  uint32_t value;
  uint32_t source_qp;
  uint32_t destination_qp;
  uint32_t psn;
  uint32_t payload_size;
  uint16_t pkey;
  Opcode opcode;
  uint8_t service;  // ibv_qp_type
  uint8_t flags;
  uint8_t mtu;  // ibv_mtu
  PortId source_port;
  PortId destination_port;
  uint8_t service_level : 6;
  // AckReq, for its last packet. The last of a message is acknowledged without it.
  bool wants_ack : 1;
  // No real packet has this either: its requester could afford to send it several more times.
  bool has_spare_retries : 1;
};

// Small enough that an 8-byte message fits in one cache line.
static_assert(sizeof(Header) == 48);

inline constexpr uint32_t kMaxPayload = 32 * 1024;

// `mtu` is a power of two.
constexpr uint32_t PacketsFor(uint32_t bytes, uint32_t mtu) {
  return bytes <= mtu ? 1 : ((bytes - 1) >> std::countr_zero(mtu)) + 1;
}

// A request that the program at its destination takes no part in.
inline bool IsOneSided(const Header& header) {
  return IsRequest(header.opcode) && header.opcode != Opcode::kSend &&
         !header.has(Header::kImmediate);
}

// One packet, or for speed a run of consecutive packets of one message. The flags and the PSN are
// those of the run as a whole: `psn` is its first packet's.
struct Frame {
  uint32_t packets() const {
    const bool is_cut = header.service != IBV_QPT_UD && TraitsOf(header.opcode).is_segmented;
    return is_cut ? PacketsFor(header.payload_size, header.mtu_bytes()) : 1;
  }
  // The payload, without a datagram's routing header.
  std::span<const std::byte> data() const {
    return payload.subspan(header.has(Header::kGlobalRoute) ? sizeof(ibv_grh) : 0);
  }
  // The part of the run that starts `skip` packets in and is `count` packets long.
  Frame Slice(uint32_t skip, uint32_t count) const;
  Frame Without(uint32_t skip) const { return Slice(skip, packets() - skip); }

  Header header;
  std::span<const std::byte> payload;
  // The frame is one of a batch, and one ACK may answer them all.
  bool in_batch = false;
  // 0 if it comes from this process.
  ProcessNumber sender = 0;
};

// Whether a header from another process is safe to act on.
inline bool IsWellFormed(const Header& header) {
  if (static_cast<size_t>(header.opcode) >= kOpcodeTraits.size()) return false;
  if (header.payload_size > kMaxPayload) return false;
  if (header.mtu < IBV_MTU_256 || header.mtu > IBV_MTU_4096) return false;
  if ((header.psn | header.source_qp | header.destination_qp) > kPsnMask) return false;
  if (header.has(Header::kGlobalRoute) && header.payload_size < sizeof(ibv_grh)) return false;
  if (header.destination_qp == kMulticastQp && header.opcode == Opcode::kSend &&
      header.service == IBV_QPT_UD && !header.has(Header::kGlobalRoute)) {
    return false;
  }
  const size_t operands_size = TraitsOf(header.opcode).operands_size;
  return operands_size == 0 || header.payload_size == operands_size;
}

// The header of an answer to `request`, with only its addressing filled in.
Header ReplyTo(const Header& request, Opcode opcode);
// `trouble` says why the prober gets no answers, if that is known. It must outlive the frame.
Frame EchoOf(const Header& probe, absl::string_view trouble, Echo kind = Echo::kFinal);

template <typename T>
std::span<const std::byte> BytesOf(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

// Reads a T from the front of `bytes`, which need not be aligned and must be long enough.
template <typename T>
T Load(std::span<const std::byte> bytes) {
  T value;
  std::copy_n(bytes.begin(), sizeof value, reinterpret_cast<std::byte*>(&value));
  return value;
}

}  // namespace fauxband::emu
