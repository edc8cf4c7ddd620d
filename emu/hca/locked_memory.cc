#include "emu/hca/locked_memory.h"

#include <algorithm>

#include "emu/hca/node.h"

namespace fauxband::emu {

LockedMemory::~LockedMemory() { adapter_.node().locked_bytes(adapter_.host()) -= bytes_; }

absl::Status LockedMemory::Resize(uint64_t bytes) {
  const uint64_t wanted = (bytes + kPinnedPageSize - 1) / kPinnedPageSize * kPinnedPageSize;
  uint64_t& total = adapter_.node().locked_bytes(adapter_.host());
  const uint64_t others = total - bytes_;
  const auto passes = [&](uint64_t limit) { return wanted > limit - std::min(others, limit); };
  if (const uint64_t limit = adapter_.limits().locked_memory; limit != 0 && passes(limit)) {
    return ErrnoError(ENOMEM, "pinning %d bytes beside %d would pass the limit locked_memory = %d",
                      wanted, others, limit);
  }
  if (adapter_.profile().quirks.obeys_ulimit) {
    if (const uint64_t limit = adapter_.node().dma().PinningLimit(); passes(limit)) {
      return ErrnoError(limit == 0 ? EPERM : ENOMEM,
                        "pinning %d bytes beside %d would pass ulimit -l, which is %d KiB", wanted,
                        others, limit / 1024);
    }
  }
  bytes_ = wanted;
  total = others + wanted;
  return absl::OkStatus();
}

}  // namespace fauxband::emu
