// The numbers of flush and atomic write, some of which are newer than the headers that we build
// with.

#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace fauxband {

inline constexpr auto kWrFlush = static_cast<ibv_wr_opcode>(14);
inline constexpr auto kWrAtomicWrite = static_cast<ibv_wr_opcode>(15);
inline constexpr auto kWcFlush = static_cast<ibv_wc_opcode>(8);
inline constexpr auto kWcAtomicWrite = static_cast<ibv_wc_opcode>(9);

// In send_ops_flags.
inline constexpr uint64_t kQpWithFlush = 1 << 11;
inline constexpr uint64_t kQpWithAtomicWrite = 1 << 12;

// In device_cap_flags_ex. Flush has a bit for each type: global visibility, and persistence.
inline constexpr uint64_t kDeviceFlush = uint64_t{3} << 38;
inline constexpr uint64_t kDeviceAtomicWrite = uint64_t{1} << 40;

// The right to flush is the bit of its type, shifted by this.
inline constexpr unsigned kFlushRightsShift = 8;
inline constexpr unsigned kFlushTypes = 3;
inline constexpr unsigned kFlushRights = kFlushTypes << kFlushRightsShift;
// The selectivity level that stands for the whole region. 0 is the range.
inline constexpr unsigned kFlushWholeRegion = 1;

}  // namespace fauxband
