// What the requesters of all transports share: turning one request into frames.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

// Why a request fails before it leaves the adapter.
struct LocalFailure {
  ibv_wc_status status;
  std::string reason;
};
// Null if there is none.
using Failure = std::unique_ptr<LocalFailure>;

Failure Fail(ibv_wc_status status, absl::string_view reason);

// Checks a request that is about to start, and executes it if it is a local operation.
Failure StartRequest(QueuePair& qp, SendWqe& request);

// The flags that only the last packet of a request carries.
uint8_t LastPacketFlags(const SendWqe& request);

struct FrameOutcome {
  // 0 if there was no room, or a failure.
  uint32_t packets_sent = 0;
  Failure failure;
};

// Sends one frame of a started send or write on a connected QP, beginning with packet `from`.
// `most_bytes` is whole packets, and at most kMaxPayload.
FrameOutcome SendPayloadFrame(QueuePair& qp, const SendWqe& request, Sequence from,
                              uint32_t most_bytes = kMaxPayload);

}  // namespace fauxband::emu
