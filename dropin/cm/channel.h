// Event channels, and the events in them.

#pragma once

#include <rdma/rdma_cma.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "dropin/common/events.h"

namespace fauxband::dropin {

class Id;

struct CmEvent : rdma_cm_event {
  // Whose destruction waits for the acknowledgement: the listener for a request, and otherwise the
  // event's id. Null if that is nobody's.
  Id* owner = nullptr;
  std::vector<std::byte> private_data;
  // A fault rule has made it up, so that there is nothing to do for it.
  bool is_forced = false;
};

struct QueuedCmEvent {
  void Deliver() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  std::unique_ptr<CmEvent> event;
};

// Shared by its ids and by those who wait on it, since programs destroy it under both.
class CmChannel : public rdma_event_channel {
 public:
  static absl::StatusOr<std::shared_ptr<CmChannel>> Create(emu::Emulator& emulator)
      ABSL_LOCKS_EXCLUDED(cm_mutex, kEmulatorLock);
  static absl::StatusOr<std::shared_ptr<CmChannel>> Find(const rdma_event_channel* channel)
      ABSL_LOCKS_EXCLUDED(cm_mutex, kEmulatorLock);
  void Retire() ABSL_LOCKS_EXCLUDED(cm_mutex, kEmulatorLock);

  CmChannel(emu::Emulator& emulator, EventFd event_fd);

  emu::Emulator& emulator() const { return emulator_; }
  EventQueue<QueuedCmEvent>& events() { return events_; }

  // Waits for an event, and does what librdmacm does before a program sees it.
  absl::StatusOr<CmEvent*> Get() ABSL_LOCKS_EXCLUDED(cm_mutex, kEmulatorLock);

 private:
  const std::shared_ptr<void> hold_;
  emu::Emulator& emulator_;
  EventQueue<QueuedCmEvent> events_;
};

// Gives the error of a fault rule that names `call`, which is on no device.
absl::Status Admit(emu::Emulator& emulator, const char* call) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

// Frees the event.
absl::Status Acknowledge(rdma_cm_event* event);

}  // namespace fauxband::dropin
