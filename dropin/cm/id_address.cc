// An id's addresses, its device and its route.

#include <functional>

#include "dropin/cm/addresses.h"
#include "dropin/cm/id.h"

namespace fauxband::dropin {
namespace {

ibv_gid GidOf(const emu::DevicePort& port, emu::PortId end) {
  return port.is_ethernet() ? port.PathTo(end).grh.dgid : emu::LinkLocalGidOf(end);
}

}  // namespace

absl::Status Id::Bind(const sockaddr* address) {
  FAUX_ASSIGN_OR_RETURN(const SocketAddress wanted, FromProgram(address));
  {
    const EmulatorLock lock(emulator_);
    FAUX_RETURN_IF_ERROR(CheckState(State::kIdle, "the id is bound already"));
    FAUX_RETURN_IF_ERROR(
        BindPort(IsLocalhostOfNoDevice(*address) ? SocketAddress::Ipv4(INADDR_ANY) : wanted,
                 address->sa_family == AF_IB));
  }
  return AttachDevice();
}

absl::Status Id::BindPort(const SocketAddress& address, bool as_ib) {
  // As in Linux, only the IPv6 wildcard takes both families unless it is told not to.
  const bool may_take_both =
      address.is_wildcard() && !own_family_only_.value_or(address.family() == AF_INET);
  FAUX_ASSIGN_OR_RETURN(
      bound_port_, emulator_.connections().Bind(
                       host_, space(), address,
                       {.is_one_family = !as_ib && !may_take_both, .is_shared = shares_port_}));
  state_ = State::kBound;
  shows_ib_addresses_ = as_ib;
  local_ = bound_port_->address();
  local_port_ = bound_port_->device_port();
  ShowAddresses();
  return absl::OkStatus();
}

absl::Status Id::ResolveAddress(const sockaddr* source, const sockaddr* destination) {
  FAUX_ASSIGN_OR_RETURN(SocketAddress remote, FromProgram(destination));
  if (remote.is_wildcard())
    remote = OwnAddressLike(remote, emulator_.topology().AddressOf(emu::PortAt(host_, 0)));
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
    const sockaddr_storage shown = route.addr.src_storage;
    if (state_ == State::kIdle) {
      FAUX_RETURN_IF_ERROR(BindPort(local, destination->sa_family == AF_IB));
    }
    if (FindRoute(remote)) {
      state_ = State::kResolved;
      bound_port_->NoteResolved();
      ShowAddresses();
      // librdmacm learns the source's address and port only when the program takes the event.
      route.addr.src_storage = shown;
      Queue(RDMA_CM_EVENT_ADDR_RESOLVED);
    } else {
      emulator_.node().observers().Explain(
          absl::StrFormat("rdma_resolve_addr: no device that this one can reach has the address %s",
                          remote.ToString()));
      Queue(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH);
    }
  }
  return Complete();
}

// Sets the ports and addresses of both ends. False, with nothing changed, if there is no way there.
bool Id::FindRoute(const SocketAddress& remote) {
  const emu::Topology& topology = emulator_.topology();
  const bool is_bound = local_port_ != emu::kNoPort;
  const bool to_group = IsMulticast(remote);
  const emu::PortId own = is_bound ? local_port_ : emu::PortAt(host_, 0);
  const emu::PortId destination = to_group ? own : emulator_.connections().Resolve(host_, remote);
  const emu::PortId source = is_bound ? own : topology.ChooseSource(host_, destination);
  if (!topology.AreLinked(source, destination) ||
      emulator_.node().FindAdapter(source)->is_removed())
    return false;
  if (!is_bound) {
    // As in Linux, a connection to an address of the caller's own host starts from that address.
    SocketAddress local = remote;
    if (to_group) {
      local = OwnAddressLike(remote, topology.AddressOf(source));
    } else if (source != destination) {
      local = AddressOfPortLike(remote, topology, source);
    }
    local_ = local.WithPort(local_.port());
  }
  local_port_ = source;
  remote_port_ = destination;
  remote_ = remote;
  return true;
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

void Id::WatchDevice() {
  if (!subscription_.has_value())
    subscription_ = adapter().Subscribe(std::bind_front(&Id::OnDeviceEvent, this));
}

void Id::StopWatchingDevice() {
  if (subscription_.has_value()) adapter().Unsubscribe(*std::exchange(subscription_, std::nullopt));
}

void Id::OnDeviceEvent(ibv_event_type type, uint8_t port) {
  if (state_ == State::kRemoved) return;
  if (type == IBV_EVENT_GID_CHANGE && port == device_port().number())
    Queue(RDMA_CM_EVENT_ADDR_CHANGE);
  if (type != IBV_EVENT_DEVICE_FATAL || !adapter().is_removed()) return;
  state_ = State::kRemoved;
  Queue(RDMA_CM_EVENT_DEVICE_REMOVAL);
}

absl::Status Id::AttachDevice() {
  if (device_ != nullptr) return absl::OkStatus();
  const emu::Adapter* bound_adapter = nullptr;
  emu::PortId port = emu::kNoPort;
  {
    const EmulatorLock lock(emulator_);
    if (local_port_ == emu::kNoPort) return absl::OkStatus();
    bound_adapter = &adapter();
    WatchDevice();
    port = local_port_;
  }
  FAUX_ASSIGN_OR_RETURN(CmDevice * device, CmDevice::Get(emulator_, *bound_adapter));
  FAUX_ASSIGN_OR_RETURN(pd, device->HoldPd());
  device_ = device;
  verbs = device->context();
  port_num = emu::PortNumberOf(port);
  return absl::OkStatus();
}

void Id::ShowAddresses() {
  route.addr.src_storage = ForProgram(local_, shows_ib_addresses_, ps);
  if (local_port_ == emu::kNoPort) return;
  rdma_ib_addr& gids = route.addr.addr.ibaddr;
  gids.sgid = GidOf(device_port(), local_port_);
  gids.pkey = htons(emu::DevicePort::Pkey(0));
  if (remote_port_ == emu::kNoPort) return;
  route.addr.dst_storage = ForProgram(remote_, shows_ib_addresses_, ps);
  gids.dgid = GidOf(device_port(), remote_port_);
}

void Id::ShowRoute() {
  if (is_iwarp()) return;
  constexpr uint8_t kExactly = 2;
  const emu::DevicePort& port = device_port();
  const ibv_ah_attr path = port.PathTo(remote_port_);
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
