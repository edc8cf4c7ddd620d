// What connection managers say to each other: the payload of a kManagement frame.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "base/socket_address.h"
#include "emu/wire/frame.h"
#include "emu/wire/port_registry.h"

namespace fauxband::emu {

// One side's connection parameters, as in rdma_conn_param.
struct ConnParams {
  uint32_t qp_number = 0;
  uint32_t qkey = 0;
  // How many reads and atomics it will serve, and have in flight, at once.
  uint8_t responder_resources = 0;
  uint8_t initiator_depth = 0;
  // The requester's values of these two hold for both sides.
  uint8_t retry_count = 7;
  uint8_t ack_timeout = 14;
  // CM-4: this governs the sends of the other side.
  uint8_t rnr_retry_count = 7;
  uint8_t has_srq = 0;
  uint8_t flow_control = 0;
};

// InfiniBand's numbers, which rdma_cm reports as the status of a rejection.
enum class RejectReason : uint8_t {
  kNone = 0,
  kWithdrawn = 4,
  kNoListener = 8,
  kStale = 10,
  kInvalidMtu = 26,
  kConsumer = 28,
  kVendorOption = 35,
};

// CM-2. The receiver gets the whole field, padded with zeros.
inline constexpr size_t kReqData = 92;
inline constexpr size_t kReqDataAfterIpHeader = 56;
inline constexpr size_t kRepData = 196;
inline constexpr size_t kRejData = 148;
inline constexpr size_t kSidrReqData = 180;
inline constexpr size_t kSidrRepData = 136;
// iWARP has no field to fill, and rdma_cm keeps the length in a byte.
inline constexpr size_t kIwarpData = 255;

// CM-1: the timeouts, as the codes that the messages carry.
inline constexpr unsigned kResponseTimeoutCode = 20;
// What Linux asks for in an MRA.
inline constexpr unsigned kServiceTimeoutCode = 24;
inline constexpr int kMaxCmRetries = 15;

struct Message {
  enum class Kind : uint8_t {
    kReq,  // Also SIDR_REQ.
    kMra,  // Message receipt acknowledgement: the REQ or REP has arrived, and its consumer is
           // deciding.
    kRep,  // Also a SIDR_REP that accepts.
    kRtu,  // Ready to use.
    kRej,  // Also a SIDR_REP that refuses.
    kDreq,
    kDrep,
  };

  Kind kind;
  PortSpace space;
  RejectReason reason;
  // A rejection that no consumer asked for, or a disconnect after an error.
  uint8_t abnormal;
  uint8_t mtu;  // ibv_mtu
  uint8_t private_data_size;
  // Of an MRA or a REJ. Any kind but REQ and REP means that it answers neither.
  Kind answers;
  uint32_t source_id;
  // 0 until the other side has answered.
  uint32_t destination_id;
  // That of the MAD which it came in, or which it answers. 0 within a fabric.
  uint64_t transaction_id;
  // The starting PSN: where the side that gets the message is to begin sending.
  uint32_t psn;
  ConnParams params;
  // Only a MAD needs it.
  uint32_t peer_qp_number;
  SocketAddress source;
  SocketAddress destination;
  std::array<std::byte, kIwarpData> private_data;
};

static_assert(std::is_trivially_copyable_v<Message>);

Header MadHeader(PortId from_port, uint32_t from_qp, PortId to_port, uint32_t to_qp);

// What a host that has no connection for `message` says, so that its sender stops repeating it.
std::optional<Message> AnswerForNoConnection(const Message& message);

// Null for a value that is no kind of message.
constexpr const char* NameOf(Message::Kind kind) {
  constexpr std::array kNames = {"REQ", "MRA", "REP", "RTU", "REJ", "DREQ", "DREP"};
  return static_cast<size_t>(kind) < kNames.size() ? kNames[static_cast<size_t>(kind)] : nullptr;
}

}  // namespace fauxband::emu
