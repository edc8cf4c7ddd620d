#include "provider/verbs/adapter.h"

#include <filesystem>
#include <vector>

#include "provider/verbs/capabilities.h"
#include "provider/verbs/errors.h"
#include "provider/verbs/instance_data.h"

namespace fauxband::verbs {
namespace {

// libibverbs lists a device only if it has both a device file and a user-space driver.
absl::Status ExplainNoDevice() {
  std::error_code ignored;
  const std::filesystem::directory_iterator in_kernel("/sys/class/infiniband", ignored);
  if (in_kernel == std::filesystem::directory_iterator()) {
    return ErrnoError(ENODEV,
                      "this machine has no RDMA device; load its driver, add a software one with "
                      "`rdma link add`, or use the emulator with `fauxband run`");
  }
  return ErrnoError(ENODEV,
                    "libibverbs cannot use the kernel's device %s; install ibverbs-providers, run "
                    "`modprobe ib_uverbs`, or pass /dev/infiniband to the container",
                    in_kernel->path().filename().string());
}

absl::Status CheckAccess(const ibv_device& device) {
  return CheckDeviceFile(std::string("/dev/infiniband/") + device.dev_name, "ib_uverbs");
}

// An id bound to the first of the addresses that is on a suitable device, or null.
absl::StatusOr<UniqueCmId> BindToFirst(CmChannel& cm, const Candidates& candidates) {
  for (const SocketAddress& address : candidates.addresses) {
    // DAT does not use RDMA_PS_IB, so this id cannot take the port of a connection qualifier.
    absl::StatusOr<UniqueCmId> id = cm.Bind(RDMA_PS_IB, address, nullptr);
    if (const int error = ErrnoOf(id.status()); error == ENOMEM || error == EMFILE) return id;
    // Loopback and wildcard addresses bind, but to no device.
    if (!id.ok() || (*id)->verbs == nullptr) continue;
    if (candidates.device.empty() ||
        (candidates.device == (*id)->verbs->device->name && candidates.port == (*id)->port_num)) {
      return id;
    }
  }
  return UniqueCmId();
}

absl::StatusOr<UniqueContext> OpenContext(ibv_device& device) {
  auto context = Create<UniqueContext>(std::string("open ") + device.name,
                                       [&] { return ibv_open_device(&device); });
  if (!context.ok()) FAUX_RETURN_IF_ERROR(CheckAccess(device));
  return context;
}

absl::Status CheckPort(ibv_context& context, uint8_t port) {
  ibv_port_attr attributes = {};
  if (ErrnoFrom([&] { return ibv_query_port(&context, port, &attributes); }) != 0) {
    return ErrnoError(ENODEV, "%s has no port %d; `fauxband doctor` lists the ports",
                      context.device->name, port);
  }
  if (attributes.state == IBV_PORT_ACTIVE || attributes.state == IBV_PORT_ACTIVE_DEFER) {
    return absl::OkStatus();
  }
  return ErrnoError(ENETDOWN, "port %d of %s is in state %s; check its cable, and that %s", port,
                    context.device->name, ibv_port_state_str(attributes.state),
                    attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? "its netdev is up"
                                                                     : "a subnet manager runs");
}

// rdma_cm fails in the same way for an address that has no device and for a device that it cannot
// open. This finds out which it was.
absl::Status ExplainNoBinding(const Candidates& candidates, std::span<ibv_device*> devices) {
  for (ibv_device* device : devices) {
    if (candidates.device.empty()) FAUX_RETURN_IF_ERROR(CheckAccess(*device));
    if (candidates.device != device->name) continue;
    FAUX_ASSIGN_OR_RETURN(const UniqueContext context, OpenContext(*device));
    FAUX_RETURN_IF_ERROR(CheckPort(*context, candidates.port));
    return ErrnoError(EADDRNOTAVAIL,
                      "port %d of %s has no IP address, which connections need; give its netdev "
                      "(IPoIB, on InfiniBand) one with `ip address add`",
                      candidates.port, candidates.device);
  }
  return ErrnoError(ENODEV,
                    "%s is not the address of an RDMA device here; `fauxband doctor` prints "
                    "dat.conf lines for those that there are",
                    candidates.addresses.front().ToString());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Adapter>> Adapter::Open(const std::string& instance_data) {
  FAUX_ASSIGN_OR_RETURN(const InstanceData instance, InstanceData::Parse(instance_data));

  int count = 0;
  const UniqueDeviceList list(ibv_get_device_list(&count));
  if (list == nullptr && (errno == EMFILE || errno == ENOMEM)) {
    return CallError(errno, "list the RDMA devices");
  }
  if (list == nullptr || count == 0) return ExplainNoDevice();
  const std::span<ibv_device*> devices(list.get(), count);
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const ibv_device* device : devices) names.emplace_back(device->name);

  FAUX_ASSIGN_OR_RETURN(const Candidates candidates, FindCandidates(instance, names));
  FAUX_ASSIGN_OR_RETURN(CmChannel cm, CmChannel::Create());
  FAUX_ASSIGN_OR_RETURN(UniqueCmId anchor, BindToFirst(cm, candidates));
  if (anchor == nullptr) return ExplainNoBinding(candidates, devices);

  FAUX_ASSIGN_OR_RETURN(UniqueContext context, OpenContext(*anchor->verbs->device));
  FAUX_RETURN_IF_ERROR(CheckPort(*context, anchor->port_num));
  FAUX_ASSIGN_OR_RETURN(transport::DeviceInfo info, QueryCapabilities(*context, anchor->port_num));
  info.address =
      SocketAddress::From(rdma_get_local_addr(anchor.get())).value_or(SocketAddress()).WithPort(0);

  FAUX_ASSIGN_OR_RETURN(EventQueue events, EventQueue::Create());
  FAUX_RETURN_IF_ERROR(events.Watch(cm.fd()));
  FAUX_RETURN_IF_ERROR(events.Watch(context->async_fd));
  return std::make_unique<Adapter>(Adapter{.cm = std::move(cm),
                                           .anchor = std::move(anchor),
                                           .context = std::move(context),
                                           .info = std::move(info),
                                           .events = std::move(events)});
}

}  // namespace fauxband::verbs
