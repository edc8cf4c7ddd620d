// Whether memory can be registered.

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <optional>
#include <vector>

#include "base/mappings.h"
#include "base/os.h"
#include "emu/dma/guarded_dma.h"
#include "emu/dma/memory_guard.h"

namespace fauxband::emu {
namespace {

// MADV_POPULATE_READ and MADV_POPULATE_WRITE, of Linux 5.14.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

// Up to here, faulting the pages in is cheaper than asking for their mappings.
constexpr uint64_t kSmallRange = 64 * 1024;
// And up to here it is cheaper than parsing a long list of mappings, on a kernel that cannot be
// asked.
constexpr uint64_t kMediumRange = 64 << 20;

absl::Status NotMapped(uintptr_t address) {
  return ErrnoError(EFAULT, "the memory at %#x is not mapped", address);
}

absl::Status CheckAgainstList(const std::vector<Mapping>& mappings, uintptr_t next, uintptr_t end,
                              bool writable) {
  for (const Mapping& mapping : mappings) {
    if (!mapping.readable && !mapping.writable) {
      return ErrnoError(EFAULT, "the memory at %#x is mapped with no access", next);
    }
    if (writable && !mapping.writable) {
      return ErrnoError(EFAULT, "the memory at %#x is read-only, but write rights were asked for",
                        next);
    }
    next = mapping.end;
  }
  return next < end ? NotMapped(next) : absl::OkStatus();
}

}  // namespace

uint64_t GuardedDma::PinningLimit() {
  rlimit limit = {};
  return HasCapability(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ? UINT64_MAX
                                                                               : limit.rlim_cur;
}

absl::Status GuardedDma::CheckMapped(const void* address, uint64_t length, bool writable) {
  ReviewMemoryGuard();
  if (length == 0) return absl::OkStatus();
  const auto start = reinterpret_cast<uintptr_t>(address);
  if (start + length < start) return NotMapped(start);
  const uintptr_t lead = start % getpagesize();
  void* const page = reinterpret_cast<void*>(start - lead);
  const auto faults_in = [&] {
    return madvise(page, lead + length, writable ? kPopulateWrite : kPopulateRead) == 0;
  };
  if (length <= kSmallRange && faults_in()) return absl::OkStatus();
  std::optional<std::vector<Mapping>> mappings = LookUpMappings(start, start + length);
  if (!mappings.has_value()) {
    if (length <= kMediumRange && faults_in()) return absl::OkStatus();
    mappings = MappingsBetween(start, start + length);
  }
  if (mappings.has_value()) return CheckAgainstList(*mappings, start, start + length, writable);
  // This cannot see the rights. A violation then shows when the memory is used.
  return msync(page, lead + length, MS_ASYNC) == 0 ? absl::OkStatus() : NotMapped(start);
}

}  // namespace fauxband::emu
