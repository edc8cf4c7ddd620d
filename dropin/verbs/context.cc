#include "dropin/verbs/context.h"

#include <endian.h>
#include <fcntl.h>

#include <cstdlib>
#include <deque>

#include "dropin/verbs/completion_queue.h"
#include "dropin/verbs/queue_pair.h"
#include "dropin/verbs/shared_receive_queue.h"

namespace fauxband::dropin {
namespace {

std::deque<Device>& KnownDevices() ABSL_EXCLUSIVE_LOCKS_REQUIRED(objects_mutex) {
  static auto* const devices = new std::deque<Device>;
  return *devices;
}

absl::StatusOr<Device*> FindDevice(const ibv_device* abi) {
  const MutexLock lock(objects_mutex);
  for (Device& device : KnownDevices()) {
    if (&device == abi) return &device;
  }
  return ErrnoError(ENODEV, "%p is no device from ibv_get_device_list", abi);
}

// A device that was listed by another emulator, as before a fork, goes by its name.
absl::StatusOr<emu::Adapter*> FindAdapter(emu::Emulator& emulator, const Device& device) {
  emu::Adapter* const adapter = emulator.node().FindAdapter(device.id);
  if (adapter != nullptr && adapter->name() == device.name) return adapter;
  return emulator.FindAdapter(device.name);
}

// Null for an event of the port or the device.
absl::StatusOr<Object*> ObjectOf(const ibv_async_event& event) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR:
      return Find<Cq>(event.element.cq, Dying::kFound);
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
      return Find<Srq>(event.element.srq, Dying::kFound);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      return Find<Qp>(event.element.qp, Dying::kFound);
    default:
      return nullptr;
  }
}

}  // namespace

Device& DeviceFor(const emu::Adapter& adapter) {
  const bool is_iwarp = adapter.profile().is_iwarp();
  const ibv_transport_type transport = is_iwarp ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
  const MutexLock lock(objects_mutex);
  for (Device& device : KnownDevices()) {
    if (device.id == adapter.id() && device.name == adapter.name() &&
        device.transport_type == transport && device.guid == adapter.guid())
      return device;
  }
  Device& device = KnownDevices().emplace_back();
  device.id = adapter.id();
  device.guid = adapter.guid();
  device.node_type = is_iwarp ? IBV_NODE_RNIC : IBV_NODE_CA;
  device.transport_type = transport;
  absl::SNPrintF(device.name, sizeof device.name, "%s", adapter.name());
  absl::SNPrintF(device.dev_name, sizeof device.dev_name, "uverbs%d", adapter.index());
  absl::SNPrintF(device.dev_path, sizeof device.dev_path, "/sys/class/infiniband_verbs/%s",
                 device.dev_name);
  absl::SNPrintF(device.ibdev_path, sizeof device.ibdev_path, "/sys/class/infiniband/%s",
                 device.name);
  return device;
}

absl::StatusOr<Context*> Context::Open(Device& device, emu::Emulator& emulator) {
  FAUX_ASSIGN_OR_RETURN(EventFd event_fd, EventFd::Create());
  UniqueFd command_fd(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!command_fd.valid()) return LastSystemError("/dev/null");
  std::unique_ptr<Context> opened(
      new Context(device, emulator, std::move(event_fd), std::move(command_fd)));
  Context* const result = opened.get();
  result->MoveTo(emulator);
  Publish(result->abi(), std::move(opened));
  return result;
}

Context::Context(Device& device, emu::Emulator& emulator, EventFd event_fd, UniqueFd command_fd)
    : Object(kKind, *this),
      verbs_context{.sz = sizeof(verbs_context)},
      emulator_(&emulator),
      device_id_(device.id),
      command_fd_(std::move(command_fd)),
      events_(std::move(event_fd)) {
  context = {.device = &device,
             .cmd_fd = command_fd_.number(),
             .async_fd = events_.fd(),
             .num_comp_vectors = static_cast<int>(adapter().limits().num_comp_vectors),
             .abi_compat = __VERBS_ABI_IS_EXTENDED};
  for (const auto add :
       {AddQueryCalls, AddMemoryCalls, AddCqCalls, AddSrqCalls, AddQpCalls, AddUnsupportedCalls}) {
    add(*this);
  }
}

void Context::MoveTo(emu::Emulator& emulator) {
  hold_ = emulator.Hold();
  const EmulatorLock lock(emulator);
  emulator_ = &emulator;
  removals_ = adapter().removals();
  events_.Extract(nullptr);
  subscription_ = std::make_shared<int>();
  *subscription_ = adapter().Subscribe(
      [this, own = std::weak_ptr(subscription_)](ibv_event_type type, int port)
          ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
            if (own.expired()) return;
            // The last that it hears of is its own removal.
            const bool is_removal = type == IBV_EVENT_DEVICE_FATAL && adapter().is_removed();
            if (adapter().removals() == removals_ + (is_removal ? 1 : 0))
              Queue({{{.port_num = port}, type}, nullptr});
          });
}

absl::Status Context::CheckPresent() const {
  if (adapter().removals() == removals_) return absl::OkStatus();
  return ErrnoError(EIO, "%s has been removed since it was opened", adapter().label());
}

void Context::DropEventsOf(const Object& object) { events_.Extract(&object); }

absl::StatusOr<emu::DevicePort*> Context::FindPort(uint32_t number) const {
  FAUX_RETURN_IF_ERROR(adapter().CheckPort(number));
  return &adapter().port(static_cast<int>(number));
}

extern "C" {

ibv_device** ibv_get_device_list(int* num_devices) {
  if (num_devices != nullptr) *num_devices = 0;
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_device**> {
    FAUX_ASSIGN_OR_RETURN(emu::Emulator * emulator, emu::Emulator::Current());
    std::vector<Device*> devices;
    for (const emu::Adapter* adapter : emulator->PresentAdapters())
      devices.push_back(&DeviceFor(*adapter));
    auto* const list = new ibv_device*[devices.size() + 1]();
    std::ranges::copy(devices, list);
    if (num_devices != nullptr) *num_devices = static_cast<int>(devices.size());
    return list;
  });
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) {
  return device != nullptr ? device->name : nullptr;
}

int ibv_get_device_index(ibv_device* device) {
  return ReturnValue(__func__, -1, [&]() -> absl::StatusOr<int> {
    FAUX_ASSIGN_OR_RETURN(const Device* found, FindDevice(device));
    return emu::DeviceIndexOf(found->id);
  });
}

__be64 ibv_get_device_guid(ibv_device* device) {
  return ReturnValue<__be64>(__func__, 0, [&]() -> absl::StatusOr<__be64> {
    FAUX_ASSIGN_OR_RETURN(const Device* found, FindDevice(device));
    return htobe64(found->guid);
  });
}

ibv_context* ibv_open_device(ibv_device* device) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_context*> {
    FAUX_ASSIGN_OR_RETURN(Device * found, FindDevice(device));
    FAUX_ASSIGN_OR_RETURN(emu::Emulator * emulator, emu::Emulator::Current());
    FAUX_ASSIGN_OR_RETURN(const emu::Adapter* adapter, FindAdapter(*emulator, *found));
    FAUX_RETURN_IF_ERROR(
        emulator->AsOfNow([adapter] { return adapter->Admit("ibv_open_device"); }));
    FAUX_ASSIGN_OR_RETURN(Context * context, Context::Open(DeviceFor(*adapter), *emulator));
    return context->abi();
  });
}

int ibv_close_device(ibv_context* context) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(const Context* found, Find<Context>(context));
    // The context may be the emulator's last holder, and is destroyed under the emulator's lock.
    const std::shared_ptr<void> hold = found->emulator().Hold();
    return Object::DestroyAllIn(*found);
  });
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Context * found, Find<Context>(context));
    FAUX_RETURN_IF_ERROR(CheckGiven(event, "event"));
    FAUX_ASSIGN_OR_RETURN(const AsyncEvent taken, found->events().Take(found->emulator()));
    *event = taken.event;
    return absl::OkStatus();
  });
}

void ibv_ack_async_event(ibv_async_event* event) {
  ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_RETURN_IF_ERROR(CheckGiven(event, "event"));
    FAUX_ASSIGN_OR_RETURN(Object * object, ObjectOf(*event));
    return object != nullptr ? object->Acknowledge(1, emu::HeldResource::kAsyncEvent)
                             : absl::OkStatus();
  });
}

}  // extern "C"

}  // namespace fauxband::dropin
