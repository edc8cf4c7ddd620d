#include "dropin/cm/devices.h"

#include <rdma/rdma_cma.h>

#include <cassert>
#include <list>
#include <vector>

namespace fauxband::dropin {

absl::StatusOr<CmDevice*> CmDevice::Get(emu::Emulator& emulator, const emu::Adapter& adapter) {
  const MutexLock lock(cm_mutex);
  static auto* const opened = new std::list<CmDevice>;
  Device& device = DeviceFor(adapter);
  for (CmDevice& known : *opened) {
    // The program may have closed it, though it should not.
    const absl::StatusOr<Context*> found = Find<Context>(known.context_);
    if (!found.ok() || known.context_->device != &device) continue;
    Context* const context = *found;
    // A context passes from an emulator that has ended to the next, or a program that starts many
    // would run out of descriptors.
    if (context->emulator().has_ended() && !Object::AnyLiveIn(*context)) context->MoveTo(emulator);
    if (&context->emulator() == &emulator && context->CheckPresent().ok()) return &known;
  }
  FAUX_ASSIGN_OR_RETURN(Context * context, Context::Open(device, emulator));
  return &opened->emplace_back(*context);
}

absl::StatusOr<ibv_pd*> CmDevice::HoldPd() {
  const MutexLock lock(cm_mutex);
  if (pd_ == nullptr) {
    FAUX_ASSIGN_OR_RETURN(Context * context, Find<Context>(context_));
    FAUX_ASSIGN_OR_RETURN(pd_, Create<Pd>(*context));
  }
  ++holders_;
  return pd_;
}

void CmDevice::ReleasePd() {
  const MutexLock lock(cm_mutex);
  assert(holders_ > 0);
  if (--holders_ == 0 && ErrnoOf(Destroy<Pd>(pd_)) != EBUSY) pd_ = nullptr;
}

extern "C" {

ibv_context** rdma_get_devices(int* num_devices) {
  if (num_devices != nullptr) *num_devices = 0;
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_context**> {
    FAUX_ASSIGN_OR_RETURN(emu::Emulator * emulator, emu::Emulator::Current());
    const std::vector<emu::Adapter*> adapters = emulator->PresentAdapters();
    const size_t count = adapters.size();
    auto list = std::make_unique<ibv_context*[]>(count + 1);
    for (size_t index = 0; index < count; ++index) {
      FAUX_ASSIGN_OR_RETURN(const CmDevice* device, CmDevice::Get(*emulator, *adapters[index]));
      list[index] = device->context();
    }
    if (num_devices != nullptr) *num_devices = static_cast<int>(count);
    return list.release();
  });
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

}  // extern "C"

}  // namespace fauxband::dropin
