#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>

namespace fauxband::emu {

// Writes the fields of a packet in network byte order, into room that is known to be enough.
class WireWriter {
 public:
  explicit WireWriter(std::span<std::byte> room) : room_(room) {}

  std::span<std::byte> written() const { return room_.first(size_); }
  size_t size() const { return size_; }

  // The low `size` bytes of `value`.
  WireWriter& Number(int size, uint64_t value) {
    for (std::byte& byte : Take(size)) byte = static_cast<std::byte>(value >> 8 * --size);
    return *this;
  }
  WireWriter& Bytes(std::span<const std::byte> bytes) {
    // GCC 12's std::ranges::copy goes byte by byte.
    std::copy_n(bytes.data(), bytes.size(), Take(bytes.size()).data());
    return *this;
  }
  WireWriter& Zeros(size_t size) {
    std::ranges::fill(Take(size), std::byte{});
    return *this;
  }

 private:
  std::span<std::byte> Take(size_t size) {
    assert(size <= room_.size() - size_);
    size_ += size;
    return room_.subspan(size_ - size, size);
  }

  std::span<std::byte> room_;
  size_t size_ = 0;
};

}  // namespace fauxband::emu
