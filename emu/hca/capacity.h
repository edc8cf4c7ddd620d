// How large a card makes a queue that is asked for, and how much memory that takes.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "base/status.h"
#include "emu/profile/profile.h"

namespace fauxband::emu {

// EINVAL if `asked` is beyond the limits, each alone or together.
absl::StatusOr<ibv_qp_cap> GrantCapacity(const Profile& profile, ibv_qp_type type,
                                         const ibv_qp_cap& asked);
// The deepest send queue that can be had for requests of this size.
uint32_t DeepestSendQueue(const Profile& profile, const ibv_qp_cap& capacity);
// For a CQ or an SRQ, which keep one entry free. `asked` is at most `limit`.
uint32_t GrantRingDepth(const Profile& profile, uint32_t asked, uint32_t limit);

// The bytes that each kind of queue pins.
uint64_t BytesOfQp(const Profile& profile, const ibv_qp_cap& capacity);
uint64_t BytesOfCq(const Profile& profile, uint32_t depth);
uint64_t BytesOfSrq(const Profile& profile, uint32_t depth, uint32_t segments);

}  // namespace fauxband::emu
