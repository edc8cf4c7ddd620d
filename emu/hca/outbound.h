// What the requesters of all transports share: turning one request into frames.

#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "emu/hca/queue_pair.h"

namespace fauxband::emu {

// Why a request fails before it leaves the adapter.
struct LocalFailure {
  ibv_wc_status status;
  std::string reason;
};

// Checks a request that is about to start, and executes it if it is a local operation.
std::optional<LocalFailure> StartRequest(QueuePair& qp, SendRequest& request);

// The flags that only the last packet of a request carries.
uint8_t LastPacketFlags(const SendRequest& request);

struct FrameOutcome {
  // 0 if there was no room, or a failure.
  uint32_t packets_sent = 0;
  std::optional<LocalFailure> failure;
};

// Sends one frame of a started send or write on a connected QP, beginning with packet `from`.
FrameOutcome SendPayloadFrame(QueuePair& qp, size_t position, Sequence from);

}  // namespace fauxband::emu
