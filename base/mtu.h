#pragma once

#include <bit>
#include <cstdint>

namespace fauxband {

// The size of an `ibv_mtu`, which counts from 1 for 256 bytes to 5 for 4096.
constexpr uint32_t MtuBytes(uint32_t mtu) { return 128U << mtu; }
// The largest that is at most `bytes`.
constexpr uint8_t MtuCode(uint32_t bytes) { return std::bit_width(bytes) - 8; }

}  // namespace fauxband
