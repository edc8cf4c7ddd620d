#include "emu/link/byte_locks.h"

#include <fcntl.h>

#include <cstdint>

#include "base/shortage.h"

namespace fauxband::emu {
namespace {

struct flock Describe(int16_t type, ByteLocks::Range range) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = range.start, .l_len = range.length};
}

bool Control(const GuardedFd& file, int command, struct flock& lock) {
  return RetryShortage([&] { return fcntl(file.get(), command, &lock); }) == 0;
}

bool Apply(const GuardedFd& file, struct flock lock) { return Control(file, F_OFD_SETLK, lock); }

}  // namespace

bool ByteLocks::Lock(Range range) const { return Apply(file_, Describe(F_WRLCK, range)); }
bool ByteLocks::LockShared(Range range) const { return Apply(file_, Describe(F_RDLCK, range)); }
bool ByteLocks::Unlock(Range range) const { return Apply(file_, Describe(F_UNLCK, range)); }

std::optional<ByteLocks::Range> ByteLocks::FindAny(Range within) const {
  struct flock lock = Describe(F_WRLCK, within);
  if (within.length <= 0 || !Control(file_, F_OFD_GETLK, lock) || lock.l_type == F_UNLCK) {
    return std::nullopt;
  }
  return Range{lock.l_start, lock.l_len};
}

// The kernel names any one lock in a range, so the search goes on at both sides of it.
void ByteLocks::ForEach(Range within, absl::FunctionRef<void(Range)> visit) const {
  const off_t end = within.start + within.length;
  while (const std::optional<Range> found = FindAny(within)) {
    // A length of 0 means all the rest, and is none of ours.
    if (found->start < within.start || found->length == 0) return;
    ForEach({within.start, found->start - within.start}, visit);
    visit(*found);
    within.start = found->start + found->length;
    within.length = end - within.start;
  }
}

}  // namespace fauxband::emu
