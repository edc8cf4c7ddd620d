#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fauxband::emu {

// Reads the fields of a packet from the network. Past its end, numbers are 0 and bytes are missing.
class WireReader {
 public:
  explicit WireReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> rest() const { return rest_; }
  bool is_cut_short() const { return is_cut_short_; }

  std::span<const std::byte> Bytes(size_t size) {
    if (size > rest_.size()) {
      is_cut_short_ = true;
      return rest_ = {};
    }
    const std::span<const std::byte> taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  uint64_t Number(size_t size) {
    uint64_t value = 0;
    for (const std::byte byte : Bytes(size)) value = value << 8 | static_cast<uint8_t>(byte);
    return value;
  }
  WireReader& Skip(size_t size) {
    Bytes(size);
    return *this;
  }

 private:
  std::span<const std::byte> rest_;
  bool is_cut_short_ = false;
};

}  // namespace fauxband::emu
