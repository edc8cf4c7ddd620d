#pragma once

#include <memory>

#include "dropin/verbs/context.h"
#include "emu/hca/memory.h"

namespace fauxband::dropin {

class Pd final : public Object, public ibv_pd {
 public:
  static constexpr Kind kKind = Kind::kPd;

  explicit Pd(Context& owner) : Object(kKind, owner), ibv_pd{.context = owner.abi()} {}
  absl::Status Init() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  ibv_pd* abi() { return this; }
  emu::ProtectionDomain& emulated() const { return *pd_; }

 private:
  absl::Status CheckUnused() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return emu::CheckUnused(*pd_, "PD");
  }

  std::unique_ptr<emu::ProtectionDomain> pd_;
};

}  // namespace fauxband::dropin
