// Registered memory, and windows onto it.

#pragma once

#include <span>
#include <string>

#include "emu/channel/device.h"
#include "emu/hca/qp_states.h"

namespace fauxband::emu {

inline constexpr unsigned kAllAccess =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | kAllRemoteAccess;

using Segments = std::vector<ibv_sge>;

// A place in a peer's memory. Trivially copyable, so it can be sent to another process.
struct Remote {
  uint64_t address;
  uint32_t rkey;
};

class Buffer {
 public:
  // New memory, zeroed and aligned for atomics.
  static absl::StatusOr<Buffer> Create(const Device& device, size_t size,
                                       unsigned access = kAllAccess);
  // The caller's memory.
  static absl::StatusOr<Buffer> Register(const Device& device, const RegionSpec& spec);

  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&&) = default;

  std::span<std::byte> bytes() const { return bytes_; }
  // These two are OUT_OF_RANGE, and empty, unless the whole range is within the buffer.
  absl::Status Fill(absl::string_view text, size_t offset = 0) const;
  std::string Text(size_t offset, size_t length) const;

  // These check nothing, so that a test can hand the adapter a bad range.
  ibv_sge All() const { return Part(0, bytes_.size()); }
  ibv_sge Part(uint64_t offset, uint32_t length) const {
    return {address_ + offset, length, lkey_};
  }
  Remote At(uint64_t offset = 0) const { return {address_ + offset, rkey_}; }

  // Kills the keys and keeps the memory. EBUSY while a window is bound to it.
  absl::Status Deregister();

 private:
  static absl::StatusOr<Buffer> Register(const Device& device, const RegionSpec& spec,
                                         const std::shared_ptr<void>& storage);
  Buffer(Device device, std::shared_ptr<void> storage, std::shared_ptr<MemoryRegion> region);

  bool Holds(size_t offset, size_t length) const;

  Device device_;
  // Null for the caller's memory. The region holds it too, so that it never goes first.
  std::shared_ptr<void> storage_;
  std::shared_ptr<MemoryRegion> region_;
  std::span<std::byte> bytes_;
  uint64_t address_;
  uint32_t lkey_;
  uint32_t rkey_;
};

// Bound and invalidated by posting Work. Copies are the same window.
class Window {
 public:
  static absl::StatusOr<Window> Create(const Device& device, ibv_mw_type type);

  // The key of the last bind that was executed.
  uint32_t rkey() const;

 private:
  Window(Device device, std::shared_ptr<MemoryWindow> window)
      : device_(std::move(device)), window_(std::move(window)) {}

  Device device_;
  std::shared_ptr<MemoryWindow> window_;
};

}  // namespace fauxband::emu
