// The context that rdma_cm keeps open on each device, and the PD that its ids share.

#pragma once

#include "base/status.h"
#include "dropin/verbs/memory.h"

namespace fauxband::dropin {

// Never destroyed: programs go on using `id->verbs` after the id has gone. Thread-safe.
class CmDevice {
 public:
  static absl::StatusOr<CmDevice*> Get(emu::Emulator& emulator, const emu::Adapter& adapter)
      ABSL_LOCKS_EXCLUDED(cm_mutex, kEmulatorLock);

  explicit CmDevice(Context& context) : context_(context.abi()) {}

  ibv_context* context() const { return context_; }

  // The PD exists from the first Hold until the last Release, or longer if it is still in use.
  absl::StatusOr<ibv_pd*> HoldPd() ABSL_LOCKS_EXCLUDED(cm_mutex, kEmulatorLock);
  void ReleasePd() ABSL_LOCKS_EXCLUDED(cm_mutex, kEmulatorLock);

 private:
  ibv_context* context_;
  ibv_pd* pd_ ABSL_GUARDED_BY(cm_mutex) = nullptr;
  int holders_ ABSL_GUARDED_BY(cm_mutex) = 0;
};

}  // namespace fauxband::dropin
