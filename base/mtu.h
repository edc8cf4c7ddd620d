#pragma once

#include <cstdint>

namespace fauxband {

// The size of an `ibv_mtu`, which counts from 1 for 256 bytes to 5 for 4096.
constexpr uint32_t MtuBytes(uint32_t mtu) { return 128U << mtu; }

}  // namespace fauxband
