// What connection managers say to each other: the payload of a kManagement frame.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/socket_address.h"
#include "emu/wire/host.h"

namespace fauxband::emu {

// What one side brings to a connection.
struct Terms {
  uint32_t qp_number = 0;
  uint32_t qkey = 0;
  // How many reads and atomics it will serve, and have in flight, at once.
  uint8_t reads_in = 0;
  uint8_t reads_out = 0;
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
  kConsumer = 28,
};

// CM-2. The receiver gets the whole field, padded with zeros.
inline constexpr size_t kRequestData = 92;
inline constexpr size_t kRequestDataAfterIpHeader = 56;
inline constexpr size_t kReplyData = 196;
inline constexpr size_t kRejectData = 148;
inline constexpr size_t kLookUpRequestData = 180;
inline constexpr size_t kLookUpReplyData = 136;

struct Message {
  enum class Kind : uint8_t {
    kRequest,
    kReceipt,  // The request or reply has arrived, and its consumer is deciding.
    kReply,
    kReadyToUse,
    kReject,
    kDisconnectRequest,
    kDisconnectReply,
  };

  Kind kind;
  PortSpace space;
  RejectReason reason;
  // A rejection that no consumer asked for, or a disconnect after an error.
  uint8_t abnormal;
  uint8_t mtu;  // ibv_mtu
  uint8_t private_data_size;
  uint32_t source_id;
  // 0 until the other side has answered.
  uint32_t destination_id;
  uint32_t psn;
  Terms terms;
  // Only for captures.
  uint32_t peer_qp_number;
  SocketAddress source;
  SocketAddress destination;
  std::array<std::byte, kReplyData> private_data;
};

static_assert(std::is_trivially_copyable_v<Message>);

}  // namespace fauxband::emu
