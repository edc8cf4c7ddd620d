#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "base/call_stack.h"
#include "base/status.h"
#include "base/use.h"

namespace fauxband::emu {

inline absl::Status LimitReached(const char* name, uint64_t limit) {
  return ErrnoError(ENOMEM, "the device's limit %s = %d is reached", name, limit);
}

// A limit on how many of something may exist. Each one holds a Share of the quota.
class Quota : public Usable {
 public:
  class Share {
   public:
    Share(Quota& quota, const CallStack* origin) : quota_(&quota), origin_(origin) {
      if (origin_ != nullptr) ++quota.origins_[origin_];
    }
    Share(Share&& other) noexcept
        : quota_(std::move(other.quota_)), origin_(std::exchange(other.origin_, nullptr)) {}
    Share& operator=(Share&&) = delete;
    ~Share() {
      if (origin_ != nullptr) --quota_->origins_[origin_];
    }

   private:
    Use<Quota> quota_;
    const CallStack* origin_;
  };

  // `name` is the limit's key in a profile.
  Quota(const char* name, uint32_t limit) : name_(name), limit_(limit) {}

  absl::StatusOr<Share> Take() {
    if (static_cast<uint32_t>(users()) >= limit_) return LimitReached(name_, limit_);
    return Share(*this, find_origin_ != nullptr ? find_origin_() : nullptr);
  }

  // For the check of leaks: from now on it counts its shares by where they were taken.
  void TraceOrigins(const CallStack* (*find_origin)()) { find_origin_ = find_origin; }
  const std::map<const CallStack*, int>& origins() const { return origins_; }

 private:
  const char* name_;
  uint32_t limit_;
  const CallStack* (*find_origin_)() = nullptr;
  std::map<const CallStack*, int> origins_;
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
