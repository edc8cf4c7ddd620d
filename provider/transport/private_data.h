// What goes into rdma_cm's private data besides the consumer's bytes, on an adapter and on the
// emulator's wire.
//
// Reliable requests and acceptances carry nothing else, and a consumer's rejection carries the
// header that the reference cma provider uses, so the two providers can talk to each other.

#pragma once

#include <infiniband/sa.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "provider/transport/connection.h"

namespace fauxband::transport {

using Bytes = std::vector<std::byte>;

Bytes EncodeRejection(std::span<const std::byte> private_data);

// The consumer's bytes, or nothing if the rejection is not a consumer's. Its reason code cannot
// tell: the kernel also says "consumer" when a process drops a request or dies.
std::optional<Bytes> DecodeRejection(std::span<const std::byte> message);

// A SIDR exchange tells only its sender where the other side is. DAT tells both, so the request
// carries the sender's QP number and its end of the `path` that it resolved.
Bytes EncodeDatagramRequest(uint32_t qp_number, const ibv_sa_path_rec& path,
                            std::span<const std::byte> private_data);

struct DatagramRequest {
  // Lacks what only the receiver knows: the port, the source GID's index and `is_global`.
  DatagramPeer sender;
  Bytes private_data;
};

// Nothing if the request is from some other kind of program.
std::optional<DatagramRequest> DecodeDatagramRequest(std::span<const std::byte> message);

}  // namespace fauxband::transport
