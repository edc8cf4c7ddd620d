#pragma once

#include <cstddef>
#include <span>

#include "emu/wire/frame.h"

namespace fauxband::emu {

// Bytes to be placed in registered memory, from a frame or from where the frame refers to.
class Payload {
 public:
  explicit Payload(std::span<const std::byte> bytes) : bytes_(bytes.data()), size_(bytes.size()) {}
  explicit Payload(const Frame& frame)
      : bytes_(frame.payload.data()),
        size_(frame.header.payload_size),
        referring_(frame.is_reference() ? &frame : nullptr) {}

  size_t size() const { return size_; }

  // Writes the part that starts at `offset`, as WriteMemory does.
  [[nodiscard]] bool WriteTo(size_t offset, std::span<std::byte> to) const;

 private:
  const std::byte* bytes_;
  size_t size_;
  const Frame* referring_ = nullptr;
};

}  // namespace fauxband::emu
