#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace fauxband::emu {

// Appends the fields of a packet to a string, in network byte order.
class WireWriter {
 public:
  explicit WireWriter(std::string& out) : out_(out) {}

  // The low `size` bytes of `value`.
  WireWriter& Number(int size, uint64_t value) {
    while (size-- > 0) out_.push_back(static_cast<char>(value >> 8 * size));
    return *this;
  }
  WireWriter& Bytes(std::span<const std::byte> bytes) {
    out_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return *this;
  }
  WireWriter& Zeros(size_t size) {
    out_.append(size, '\0');
    return *this;
  }

 private:
  std::string& out_;
};

}  // namespace fauxband::emu
