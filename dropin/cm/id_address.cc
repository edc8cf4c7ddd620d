// An id's addresses, its device and its route.

#include "dropin/cm/addresses.h"
#include "dropin/cm/id.h"

namespace fauxband::dropin {
namespace {

ibv_gid GidOf(const emu::DevicePort& port, emu::DeviceIndex device) {
  return port.is_ethernet() ? port.PathTo(device).grh.dgid : emu::LinkLocalGidOf(device);
}

}  // namespace

absl::Status Id::Bind(const sockaddr* address) {
  FAUX_ASSIGN_OR_RETURN(const SocketAddress wanted, FromProgram(address));
  {
    const EmulatorLock lock(emulator_);
    FAUX_RETURN_IF_ERROR(CheckState(State::kIdle, "the id is bound already"));
    FAUX_RETURN_IF_ERROR(BindPort(wanted, address->sa_family == AF_IB));
  }
  return AttachDevice();
}

absl::Status Id::BindPort(const SocketAddress& address, bool as_ib) {
  FAUX_ASSIGN_OR_RETURN(port_, emulator_.connections().Bind(space(), address));
  state_ = State::kBound;
  shows_ib_addresses_ = as_ib;
  local_ = port_->address();
  local_device_ = port_->device();
  ShowAddresses();
  return absl::OkStatus();
}

absl::Status Id::ResolveAddress(const sockaddr* source, const sockaddr* destination) {
  FAUX_ASSIGN_OR_RETURN(SocketAddress remote, FromProgram(destination));
  if (remote.is_wildcard()) remote = LoopbackLike(remote);
  const sockaddr_in6 any = {.sin6_family = remote.family()};
  SocketAddress local = *SocketAddress::From(reinterpret_cast<const sockaddr*>(&any));
  const bool has_source = source != nullptr && source->sa_family != AF_UNSPEC;
  if (has_source) {
    FAUX_ASSIGN_OR_RETURN(local, FromProgram(source));
  }
  {
    const EmulatorLock lock(emulator_);
    if (is_in_use()) return ErrnoError(EINVAL, "the id is already in use");
    const sockaddr* own = state_ == State::kBound ? &route.addr.src_addr : source;
    if ((state_ == State::kBound || has_source) && own->sa_family != destination->sa_family) {
      return ErrnoError(EINVAL, "the source and the destination are of different families");
    }
    if (state_ == State::kIdle) {
      FAUX_RETURN_IF_ERROR(BindPort(local, destination->sa_family == AF_IB));
    }
    const bool to_group = IsMulticast(remote);
    remote_device_ = emulator_.connections().DeviceAt(remote);
    if (remote_device_ == emu::kNoDevice && !to_group) {
      Queue(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
    } else {
      // As for any address of its own machine, Linux would go out through the device that has it.
      if (local_device_ == emu::kNoDevice) {
        local_ = (to_group ? LoopbackLike(remote) : remote).WithPort(local_.port());
        local_device_ = emulator_.connections().DeviceAt(local_);
      }
      if (to_group) remote_device_ = local_device_;
      remote_ = remote;
      state_ = State::kResolved;
      ShowAddresses();
      Queue(RDMA_CM_EVENT_ADDR_RESOLVED);
    }
  }
  return Complete();
}

absl::Status Id::ResolveRoute() {
  {
    const EmulatorLock lock(emulator_);
    FAUX_RETURN_IF_ERROR(CheckState(State::kResolved, "this must follow rdma_resolve_addr, once"));
    state_ = State::kRouted;
    ShowRoute();
    Queue(RDMA_CM_EVENT_ROUTE_RESOLVED);
  }
  return Complete();
}

absl::Status Id::AttachDevice() {
  if (device_ != nullptr || local_device_ == emu::kNoDevice) return absl::OkStatus();
  FAUX_ASSIGN_OR_RETURN(CmDevice * device, CmDevice::Get(emulator_, local_device_));
  FAUX_ASSIGN_OR_RETURN(pd, device->HoldPd());
  device_ = device;
  verbs = device->context();
  port_num = emu::kPortNumber;
  return absl::OkStatus();
}

void Id::ShowAddresses() {
  route.addr.src_storage = ForProgram(local_, shows_ib_addresses_, ps);
  if (local_device_ == emu::kNoDevice) return;
  rdma_ib_addr& gids = route.addr.addr.ibaddr;
  gids.sgid = GidOf(adapter().port(), local_device_);
  gids.pkey = htons(emu::DevicePort::Pkey(0));
  if (remote_device_ == emu::kNoDevice) return;
  route.addr.dst_storage = ForProgram(remote_, shows_ib_addresses_, ps);
  gids.dgid = GidOf(adapter().port(), remote_device_);
}

void Id::ShowRoute() {
  constexpr uint8_t kExactly = 2;
  const emu::DevicePort& port = adapter().port();
  const ibv_ah_attr path = port.PathTo(remote_device_);
  const rdma_ib_addr& gids = route.addr.addr.ibaddr;
  path_ = {.dgid = gids.dgid,
           .sgid = gids.sgid,
           .dlid = htons(path.dlid),
           .slid = htons(port.attributes().lid),
           .hop_limit = path.grh.hop_limit,
           .traffic_class = type_of_service_,
           .reversible = 1,
           .numb_path = 1,
           .pkey = gids.pkey,
           .mtu_selector = kExactly,
           .mtu = static_cast<uint8_t>(port.mtu()),
           .rate_selector = kExactly,
           .rate = IBV_RATE_100_GBPS,
           .packet_life_time_selector = kExactly,
           .packet_life_time = static_cast<uint8_t>(emu::ConnParams().ack_timeout - 1)};
  route.path_rec = &path_;
  route.num_paths = 1;
}

}  // namespace fauxband::dropin
