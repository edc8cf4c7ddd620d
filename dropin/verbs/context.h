// Devices, and the contexts that open them.

#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <memory>
#include <vector>

#include "dropin/verbs/object.h"

namespace fauxband::dropin {

// Only a name and its ids, so it outlives any one emulator. Never destroyed.
struct Device : ibv_device {
  // Vendor libraries look here for the table of their own driver, to see if a device is theirs.
  std::array<void*, 32> no_driver;
  emu::PortId id;
  uint64_t guid;
};

Device& DeviceFor(const emu::Adapter& adapter) ABSL_LOCKS_EXCLUDED(objects_mutex, kEmulatorLock);

struct AsyncEvent {
  void Deliver() const {
    if (object != nullptr)
      object->unacknowledged().Add(object->emulator().checker(), emu::HeldResource::kAsyncEvent);
  }

  ibv_async_event event;
  // Null for an event of the port or the device.
  Object* object;
};

class Context final : public Object, private verbs_context {
 public:
  static constexpr Kind kKind = Kind::kContext;

  static absl::StatusOr<Context*> Open(Device& device, emu::Emulator& emulator);
  ~Context() override { adapter().Unsubscribe(*subscription_); }

  ibv_context* abi() { return &context; }
  emu::Emulator& current_emulator() const { return *emulator_; }
  emu::Adapter& adapter() const { return *emulator_->node().FindAdapter(device_id_); }
  // EIO once the device has been removed, even if it is back.
  absl::Status CheckPresent() const;
  // EINVAL if the device has no such port.
  absl::StatusOr<emu::DevicePort*> FindPort(uint32_t number) const;
  // Has a context without objects serve the same device in another emulator.
  void MoveTo(emu::Emulator& emulator) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  uint32_t NextHandle() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) { return next_handle_++; }
  EventQueue<AsyncEvent>& events() { return events_; }
  void Queue(const AsyncEvent& event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    events_.Push(event.object, event);
  }
  void DropEventsOf(const Object& object) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

 private:
  Context(Device& device, emu::Emulator& emulator, EventFd event_fd, UniqueFd command_fd);

  std::shared_ptr<void> hold_;
  emu::Emulator* emulator_;
  const emu::PortId device_id_;
  // The adapter's count of them when this was opened.
  int removals_ = 0;
  // Only so that the program finds an open descriptor in cmd_fd.
  GuardedFd command_fd_;
  EventQueue<AsyncEvent> events_;
  uint32_t next_handle_ ABSL_GUARDED_BY(kEmulatorLock) = 1;
  // Handlers of earlier subscriptions find that theirs has expired.
  std::shared_ptr<int> subscription_ ABSL_GUARDED_BY(kEmulatorLock);
};

// The calls that verbs.h makes through a context. Each is defined beside its entry points.
void AddQueryCalls(verbs_context& verbs);
void AddMemoryCalls(verbs_context& verbs);
void AddCqCalls(verbs_context& verbs);
void AddSrqCalls(verbs_context& verbs);
void AddQpCalls(verbs_context& verbs);
void AddUnsupportedCalls(verbs_context& verbs);

}  // namespace fauxband::dropin
