// For a machine that is not x86-64.

#include "lockstep/supervisor.h"

namespace fauxband::lockstep {

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps them.
absl::StatusOr<std::unique_ptr<Supervisor>> Supervisor::Create(Options /*options*/) {
  return ErrnoError(ENOTSUP, "it needs an x86-64 machine");
}

}  // namespace fauxband::lockstep
