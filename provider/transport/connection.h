// Making and ending connections, and the events of a transport. See device.h for the ground rules.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/socket_address.h"
#include "provider/transport/resources.h"

namespace fauxband::transport {

struct ConnectionOffer {
  Tag tag;
  // Outlives the connection. A datagram QP makes this an exchange of addresses, which is over
  // after one event on each side.
  QueuePair* qp;
  std::span<const std::byte> private_data;
  uint8_t responder_resources;
  uint8_t initiator_depth;
  // How often a send that finds no receive is tried again. 7 is for ever.
  uint8_t rnr_retries;
};

// One attempt to connect, from either side, and then the connection. Destroying it withdraws the
// attempt, refuses the request (not in the consumer's name) or disconnects, as its state requires.
class Connection : public Resource {
 public:
  virtual SocketAddress local_address() const = 0;
  virtual SocketAddress remote_address() const = 0;

  // For a request: one of these, once. Accepting a request that its sender has withdrawn succeeds,
  // and kFailed follows.
  virtual absl::Status Accept(const ConnectionOffer& offer) = 0;
  virtual void Reject(std::span<const std::byte> private_data) = 0;

  // Whether the other host has shown any sign of life. True where the transport cannot tell.
  virtual bool host_answered() const = 0;

  // Has the coming disconnect reach the peer as kBroken, where the transport can carry that.
  virtual void MarkBroken() = 0;
};

// Takes reliable and datagram requests on one port. Destroying it refuses the requests that
// NextEvent has not returned yet, and leaves the others and their connections alone.
class Listener : public Resource {
 public:
  virtual uint16_t port() const = 0;
};

// Where datagrams for a peer go.
struct DatagramPeer {
  ibv_ah_attr path;
  uint32_t qp_number;
};

struct Event {
  enum class Kind {
    // `tag` is the listener's.
    kRequest,

    // `tag` is the offer's.
    kEstablished,
    kRejectedByConsumer,
    kRefused,  // No listener, a full backlog, or any refusal that is not the consumer's.
    kUnreachable,
    kFailed,  // Any other end of an attempt.
    kDisconnected,
    kBroken,

    // `tag` is the QP's, or the SRQ's.
    kQpError,
    kSrqError,

    // No tag.
    kPortDown,
    kCqOverrun,     // One of the device's CQs is unusable for good.
    kDeviceFailed,  // Also removal.
  };

  Kind kind;
  Tag tag = 0;
  // The peer's, perhaps padded with zeros: for kRequest, kRejectedByConsumer and the requester's
  // kEstablished.
  std::vector<std::byte> private_data;

  // For kRequest.
  std::unique_ptr<Connection> request;
  ibv_qp_type qp_type = IBV_QPT_RC;
  uint8_t peer_responder_resources = 0;
  uint8_t peer_initiator_depth = 0;

  // For kEstablished with a datagram QP, on both sides.
  DatagramPeer datagram_peer = {};
};

}  // namespace fauxband::transport
