// What the program does to registered memory behind the adapter's back, as libfauxband-check.so
// sees it. That may be under any lock, ours too, so the events wait until a check takes them.

#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/call_stack.h"
#include "emu/checks/range_index.h"

namespace fauxband::emu {

struct MemoryEvent {
  enum class Kind : uint8_t {
    // Freed, or about to be unmapped.
    kGivenUp,
    // The addresses no longer have the pages that they had.
    kUnmapped,
  };

  Kind kind;
  Range range;
  const CallStack* stack;
  // It concerns the regions whose serial is at most this.
  uint64_t registrations;
};

// Of one emulator. Thread-safe.
class MemoryWatch {
 public:
  MemoryWatch() = default;
  MemoryWatch(const MemoryWatch&) = delete;
  MemoryWatch& operator=(const MemoryWatch&) = delete;
  ~MemoryWatch();

  // Gives the region's serial.
  uint64_t Watch(const Range& region);
  void Unwatch(const Range& region, uint64_t serial);

  bool has_events() const { return has_events_.load(std::memory_order_acquire); }
  std::vector<MemoryEvent> TakeEvents();

 private:
  static bool Post(MemoryEvent event);

  // Under the process's one lock for all watches.
  absl::btree_map<uint64_t, Range> watched_;
  std::vector<MemoryEvent> events_;
  std::atomic<bool> has_events_ = false;
};

}  // namespace fauxband::emu
