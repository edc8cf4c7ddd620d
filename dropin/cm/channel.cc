#include "dropin/cm/channel.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "absl/container/flat_hash_map.h"
#include "base/explain.h"
#include "dropin/cm/id.h"
#include "emu/hca/node.h"

namespace fauxband::dropin {
namespace {

// Null stands for a destroyed channel on which a wait would have blocked.
auto& LiveChannels() ABSL_EXCLUSIVE_LOCKS_REQUIRED(cm_mutex) {
  static auto* const channels =
      new absl::flat_hash_map<const rdma_event_channel*, std::shared_ptr<CmChannel>>;
  return *channels;
}

// Programs destroy a channel while their event thread is about to call rdma_get_cm_event again. On
// Linux that thread wins the race, because destruction is slow, and then sleeps for ever. Ours is
// fast, so a call on a destroyed channel sleeps too, in place of failing.
absl::Status SleepIfDestroyed(const rdma_event_channel* channel) {
  {
    const MutexLock lock(cm_mutex);
    const auto found = LiveChannels().find(channel);
    if (found == LiveChannels().end() || found->second != nullptr) return absl::OkStatus();
  }
  Explain("rdma_get_cm_event: the channel has been destroyed, so this wait will not end");
  pause();
  return LastSystemError("cannot wait for an event");
}

}  // namespace

void QueuedCmEvent::Deliver() const {
  event->owner->CountDeliveredEvent();
  static_cast<Id*>(event->id)->OnDelivery(*event);
}

CmChannel::CmChannel(emu::Emulator& emulator, EventFd event_fd)
    : rdma_event_channel{event_fd.fd()},
      hold_(emulator.Hold()),
      emulator_(emulator),
      events_(std::move(event_fd)) {}

absl::StatusOr<std::shared_ptr<CmChannel>> CmChannel::Create(emu::Emulator& emulator) {
  FAUX_ASSIGN_OR_RETURN(EventFd event_fd, EventFd::Create());
  auto channel = std::make_shared<CmChannel>(emulator, std::move(event_fd));
  const MutexLock lock(cm_mutex);
  return LiveChannels()[channel.get()] = channel;
}

absl::StatusOr<std::shared_ptr<CmChannel>> CmChannel::Find(const rdma_event_channel* channel) {
  const MutexLock lock(cm_mutex);
  const auto found = LiveChannels().find(channel);
  if (found != LiveChannels().end() && found->second != nullptr) return found->second;
  return ErrnoError(EINVAL, "there is no event channel at %p; has it been destroyed?", channel);
}

void CmChannel::Retire() {
  const bool blocks =
      emulator_.CheckOtherThreadsRun().ok() && (fcntl(fd, F_GETFL) & O_NONBLOCK) == 0;
  const MutexLock lock(cm_mutex);
  if (blocks) {
    LiveChannels()[this] = nullptr;
  } else {
    LiveChannels().erase(this);
  }
}

absl::StatusOr<CmEvent*> CmChannel::Get() {
  for (;;) {
    FAUX_ASSIGN_OR_RETURN(QueuedCmEvent queued, events_.Take(emulator_));
    CmEvent* const event = queued.event.release();
    Id& id = *static_cast<Id*>(event->id);
    if (id.Hides(*event)) {
      Acknowledge(event).IgnoreError();
      continue;
    }
    const absl::Status status = id.Process(*event);
    if (status.ok()) return event;
    // A request that cannot be shown to the program is refused.
    Refuse("rdma_get_cm_event", status);
    Acknowledge(event).IgnoreError();
    id.Destroy().IgnoreError();
  }
}

absl::Status Admit(emu::Emulator& emulator, const char* call) {
  const EmulatorLock lock(emulator);
  emu::Interceptor* interceptor = emulator.node().interceptor();
  return interceptor != nullptr ? interceptor->OnCall(call, emu::kNoPort, 0) : absl::OkStatus();
}

absl::Status Acknowledge(rdma_cm_event* event) {
  FAUX_RETURN_IF_ERROR(CheckGiven(event, "event"));
  const std::unique_ptr<CmEvent> own(static_cast<CmEvent*>(event));
  return own->owner != nullptr
             ? own->owner->unacknowledged().Acknowledge(1, emu::HeldResource::kConnectionEvent)
             : absl::OkStatus();
}

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<rdma_event_channel*> {
    FAUX_ASSIGN_OR_RETURN(emu::Emulator * emulator, emu::Emulator::Current());
    FAUX_RETURN_IF_ERROR(Admit(*emulator, "rdma_create_event_channel"));
    FAUX_ASSIGN_OR_RETURN(const auto channel, CmChannel::Create(*emulator));
    return channel.get();
  });
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const auto found, CmChannel::Find(channel));
    found->Retire();
    return absl::OkStatus();
  });
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    const auto found = CmChannel::Find(channel);
    if (!found.ok()) {
      FAUX_RETURN_IF_ERROR(SleepIfDestroyed(channel));
      return found.status();
    }
    FAUX_RETURN_IF_ERROR(CheckGiven(event, "event"));
    FAUX_ASSIGN_OR_RETURN(*event, (*found)->Get());
    return absl::OkStatus();
  });
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  return ReturnMinusOne(__func__, [&] { return Acknowledge(event); });
}

const char* rdma_event_str(rdma_cm_event_type event) {
  static constexpr std::array kNames = {
      "RDMA_CM_EVENT_ADDR_RESOLVED",   "RDMA_CM_EVENT_ADDR_ERROR",
      "RDMA_CM_EVENT_ROUTE_RESOLVED",  "RDMA_CM_EVENT_ROUTE_ERROR",
      "RDMA_CM_EVENT_CONNECT_REQUEST", "RDMA_CM_EVENT_CONNECT_RESPONSE",
      "RDMA_CM_EVENT_CONNECT_ERROR",   "RDMA_CM_EVENT_UNREACHABLE",
      "RDMA_CM_EVENT_REJECTED",        "RDMA_CM_EVENT_ESTABLISHED",
      "RDMA_CM_EVENT_DISCONNECTED",    "RDMA_CM_EVENT_DEVICE_REMOVAL",
      "RDMA_CM_EVENT_MULTICAST_JOIN",  "RDMA_CM_EVENT_MULTICAST_ERROR",
      "RDMA_CM_EVENT_ADDR_CHANGE",     "RDMA_CM_EVENT_TIMEWAIT_EXIT"};
  return event < kNames.size() ? kNames[event] : "UNKNOWN EVENT";
}

}  // extern "C"

}  // namespace fauxband::dropin
