#pragma once

#include <sys/types.h>

#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/guarded_fd.h"

namespace fauxband::emu {

// Locks on ranges of a file. The kernel frees them when their process dies, in whatever PID
// namespace it lives, and they take no room on the disk. Nothing here waits for another process.
class ByteLocks {
 public:
  struct Range {
    off_t start;
    off_t length = 1;
  };

  explicit ByteLocks(UniqueFd file = {}) : file_(GuardedFd::Hide(std::move(file))) {}

  const GuardedFd& file() const { return file_; }

  // If false, errno says why.
  bool Lock(Range range) const;
  bool LockShared(Range range) const;
  bool Unlock(Range range) const;

  // These see only the locks of others, each in its full length.
  std::optional<Range> FindAny(Range within) const;
  // In order. The locks must not overlap.
  void ForEach(Range within, absl::FunctionRef<void(Range)> visit) const;

 private:
  GuardedFd file_;
};

}  // namespace fauxband::emu
