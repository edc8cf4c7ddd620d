#include "provider/verbs/errors.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <system_error>

#include "base/unique_fd.h"

namespace fauxband::verbs {

absl::Status CallError(int error, absl::string_view action) {
  return ErrnoError(error, "cannot %s: %s", action, std::generic_category().message(error));
}

absl::Status PinningError(int error, absl::string_view action) {
  rlimit limit = {};
  // The kernel answers EPERM to a limit of 0, and ENOMEM to one that is used up.
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
      (error != ENOMEM && (error != EPERM || limit.rlim_cur != 0))) {
    return CallError(error, action);
  }
  return ErrnoError(ENOMEM,
                    "cannot %s with a locked-memory limit of %d KiB; raise it with `ulimit -l`, "
                    "memlock in /etc/security/limits.conf, or LimitMEMLOCK in a systemd unit",
                    action, limit.rlim_cur / 1024);
}

absl::Status CheckDeviceFile(const std::string& path, absl::string_view module) {
  // Opened, because access(2) does not see a container's device rules.
  if (UniqueFd(open(path.c_str(), O_RDWR | O_CLOEXEC)).valid()) return absl::OkStatus();
  if (errno == ENOENT) {
    return ErrnoError(ENODEV,
                      "%s is missing; run `modprobe %s`, or pass /dev/infiniband to the container",
                      path, module);
  }
  if (errno == EACCES || errno == EPERM) {
    return ErrnoError(EACCES,
                      "no permission to read and write %s; the udev rules of the rdma-core "
                      "package grant it, or else `chmod a+rw` does",
                      path);
  }
  return LastSystemError(path);
}

}  // namespace fauxband::verbs
