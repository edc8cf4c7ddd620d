// The widths and speeds that a port can have.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace fauxband::emu {

// Each is at the number of its bit in ibv_port_attr's active_width or active_speed.
inline constexpr auto kLinkWidths = std::to_array<uint64_t>({1, 4, 8, 12, 2});
inline constexpr auto kLaneSpeedsMbps =
    std::to_array<uint64_t>({2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000});
inline constexpr std::array kLaneSpeedNames = {"SDR", "DDR", "QDR", "FDR10",
                                               "FDR", "EDR", "HDR", "NDR"};

// `value` is one of `values`.
template <size_t kSize>
constexpr int BitNumberOf(uint64_t value, const std::array<uint64_t, kSize>& values) {
  return std::ranges::find(values, value) - values.begin();
}

}  // namespace fauxband::emu
