#pragma once

#include <cstdint>
#include <optional>

namespace fauxband::provider {

// The object behind a shared mapping, which is the same wherever it is mapped.
struct SharedObject {
  uint32_t device_major;
  uint32_t device_minor;
  uint64_t inode;

  bool operator==(const SharedObject&) const = default;
};

// What the range starts in, or nothing unless all of it is mapped shared.
std::optional<SharedObject> FindSharedObject(uint64_t address, uint64_t length);

}  // namespace fauxband::provider
