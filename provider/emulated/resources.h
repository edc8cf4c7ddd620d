// The transport's verbs objects, on the emulator's.

#pragma once

#include <memory>

#include "emu/hca/queue_pair.h"
#include "provider/emulated/context.h"
#include "provider/transport/resources.h"

namespace fauxband::emulated {

absl::StatusOr<std::unique_ptr<transport::ProtectionDomain>> CreatePd(Context& context);
absl::StatusOr<std::unique_ptr<transport::CompletionQueue>> CreateCq(Context& context,
                                                                     uint32_t capacity);

// The emulator's QP behind one that a domain of this backend made.
emu::QueuePair& Unwrap(transport::QueuePair& qp);

}  // namespace fauxband::emulated
