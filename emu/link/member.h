#pragma once

#include <cstdint>

#include "emu/wire/numbers.h"

namespace fauxband::emu {

// A process of a shared fabric.
struct Member {
  ProcessNumber number = 0;
  // Wider than a HostIndex, so that no padding is sent to other processes.
  uint32_t host = 0;
  // Its Link::ManagementQp.
  uint32_t management_qp = 0;
};

// The numbers of one block, on one host: the unit in which frames are routed.
using QpBlock = uint32_t;
inline constexpr uint32_t kQpBlocksPerHost = (kMulticastQp + 1) / kQpBlockSize;
inline constexpr QpBlock kNoQpBlock = UINT32_MAX;

constexpr QpBlock BlockOf(HostIndex host, uint32_t qp_number) {
  return host * kQpBlocksPerHost + qp_number / kQpBlockSize;
}

inline constexpr uint32_t kBlocksPerStride = 0x8000 / kQpBlockSize;

// Where a process looks for its first block. Process N starts at QP number N * 0x8000, which fault
// rules may rely on. From the 512th on, processes start in the gaps between those.
constexpr uint32_t PreferredBlock(ProcessNumber process) {
  constexpr uint32_t kStarts = kQpBlocksPerHost / kBlocksPerStride - 1;
  const uint32_t before = process - 1;
  return (before % kStarts + 1) * kBlocksPerStride + before / kStarts % (kBlocksPerStride - 1);
}

constexpr uint32_t ManagementQpIn(uint32_t block) { return block * kQpBlockSize + 1; }

}  // namespace fauxband::emu
