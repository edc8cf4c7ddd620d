// Calling rdma-core, and turning its failures into messages that say what to do.

#pragma once

#include <cerrno>
#include <string>

#include "base/status.h"

namespace fauxband::verbs {

// "cannot `action`: Invalid argument".
absl::Status CallError(int error, absl::string_view action);

// As CallError, for a call that pins memory. Names the locked-memory limit if that may be why.
absl::Status PinningError(int error, absl::string_view action);

// OK if this process may use the device file at `path`. `module` is the kernel module that makes
// it.
absl::Status CheckDeviceFile(const std::string& path, absl::string_view module);

// Makes a call that returns 0, an errno, or -1 with errno set: rdma-core has all three. Repeats it
// if a signal interrupts it, and returns 0 or the errno.
template <typename Call>
int ErrnoFrom(Call call) {
  for (;;) {
    const int result = call();
    const int error = result == -1 ? errno : result;
    if (error != EINTR) return error < 0 ? -error : error;
  }
}

// Makes a call that returns an object, or null with errno set. `action` reads "create a CQ".
template <typename Unique, typename Call>
absl::StatusOr<Unique> Create(absl::string_view action, Call call) {
  for (;;) {
    errno = 0;
    Unique object(call());
    if (object != nullptr) return object;
    if (errno != EINTR) return PinningError(errno, action);
  }
}

}  // namespace fauxband::verbs
