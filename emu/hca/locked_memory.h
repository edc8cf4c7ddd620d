#pragma once

#include <cstdint>

#include "base/status.h"

namespace fauxband::emu {

class Adapter;

inline constexpr uint64_t kPinnedPageSize = 4096;

// One object's share of the memory that a process may pin, over all devices of its host.
class LockedMemory {
 public:
  explicit LockedMemory(Adapter& adapter) : adapter_(adapter) {}
  LockedMemory(const LockedMemory&) = delete;
  LockedMemory& operator=(const LockedMemory&) = delete;
  ~LockedMemory();

  // Counts in whole pages. A failure changes nothing.
  absl::Status Resize(uint64_t bytes);

 private:
  Adapter& adapter_;
  uint64_t bytes_ = 0;
};

}  // namespace fauxband::emu
