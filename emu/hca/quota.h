#pragma once

#include <cstdint>

#include "base/status.h"
#include "base/use.h"

namespace fauxband::emu {

inline absl::Status LimitReached(const char* name, uint64_t limit) {
  return ErrnoError(ENOMEM, "the device's limit %s = %d is reached", name, limit);
}

// A limit on how many of something may exist. Each one holds a Use of the quota.
class Quota : public Usable {
 public:
  // `name` is the limit's key in a profile.
  Quota(const char* name, uint32_t limit) : name_(name), limit_(limit) {}

  absl::StatusOr<Use<Quota>> Take() {
    if (static_cast<uint32_t>(users()) >= limit_) return LimitReached(name_, limit_);
    return Use<Quota>(this);
  }

 private:
  const char* name_;
  uint32_t limit_;
};

// EINVAL if `value` is above the limit called `name`.
inline absl::Status CheckAtMost(const char* what, uint64_t value, const char* name,
                                uint64_t limit) {
  if (value <= limit) return absl::OkStatus();
  return ErrnoError(EINVAL, "%s is %d, above %s = %d", what, value, name, limit);
}

// OBJ-1. Call this before destroying an object that others can depend on.
inline absl::Status CheckUnused(const Usable& object, const char* what) {
  if (!object.in_use()) return absl::OkStatus();
  return ErrnoError(EBUSY, "the %s is still used by %d other objects", what, object.users());
}

}  // namespace fauxband::emu
