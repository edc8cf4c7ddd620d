#include "dropin/cm/id.h"

#include <cstring>

#include "absl/container/flat_hash_set.h"
#include "dropin/cm/addresses.h"

namespace fauxband::dropin {
namespace {

// Guarded by CmMutex.
absl::flat_hash_set<const rdma_cm_id*>& LiveIds() {
  static auto* const ids = new absl::flat_hash_set<const rdma_cm_id*>;
  return *ids;
}

// The program's channel, or for null a new one.
absl::StatusOr<std::shared_ptr<CmChannel>> ChannelIn(emu::Emulator& emulator,
                                                     const rdma_event_channel* channel) {
  if (channel == nullptr) return CmChannel::Create(emulator);
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<CmChannel> found, CmChannel::Find(channel));
  if (&found->emulator() == &emulator) return found;
  return ErrnoError(EINVAL, "the channel was made before a fork, or for another simulation");
}

template <typename T>
absl::StatusOr<T> OptionValue(const void* value, size_t size) {
  if (value == nullptr || size != sizeof(T)) {
    return ErrnoError(EINVAL, "this option takes a value of %d bytes", sizeof(T));
  }
  T copy;
  std::memcpy(&copy, value, size);
  return copy;
}

ibv_gid GidOf(const emu::DevicePort& port, emu::DeviceIndex device) {
  return port.is_ethernet() ? port.PathTo(device).grh.dgid : emu::LinkLocalGidOf(device);
}

}  // namespace

Id::Id(std::shared_ptr<CmChannel> event_channel, void* user_context, rdma_port_space port_space)
    : rdma_cm_id{.channel = event_channel.get(), .context = user_context, .ps = port_space},
      emulator_(event_channel->emulator()),
      channel_(std::move(event_channel)) {
  qp_type = ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
}

absl::StatusOr<Id*> Id::Create(rdma_event_channel* channel, void* context, int port_space) {
  if (port_space != RDMA_PS_TCP && port_space != RDMA_PS_UDP && port_space != RDMA_PS_IB &&
      port_space != RDMA_PS_IPOIB) {
    return ErrnoError(EINVAL, "there is no port space %#x", port_space);
  }
  FAUX_ASSIGN_OR_RETURN(emu::Emulator * emulator, emu::Emulator::Current());
  FAUX_RETURN_IF_ERROR(Admit(*emulator, "rdma_create_id"));
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<CmChannel> found, ChannelIn(*emulator, channel));
  Id* const id = new Id(std::move(found), context, static_cast<rdma_port_space>(port_space));
  id->synchronous_ = channel == nullptr;
  id->Publish();
  return id;
}

void Id::Publish() {
  const std::lock_guard lock(CmMutex());
  LiveIds().insert(this);
}

absl::StatusOr<Id*> Id::Find(rdma_cm_id* id) {
  const std::lock_guard lock(CmMutex());
  if (LiveIds().contains(id)) return static_cast<Id*>(id);
  return ErrnoError(EINVAL, "there is no id at %p; has it been destroyed?", id);
}

absl::Status Id::Destroy() {
  FAUX_RETURN_IF_ERROR(DropOwnEvent());
  FAUX_RETURN_IF_ERROR(unacknowledged_.CheckCanWait(emulator_));
  {
    const EmulatorLock lock(emulator_);
    state_ = State::kIdle;
    connection_.reset();
    port_.reset();
    for (const QueuedCmEvent& queued :
         channel_->events().Extract(std::bind_front(&Id::Concerns, this))) {
      if (queued.event->listen_id == this) delete static_cast<Id*>(queued.event->id);
    }
  }
  unacknowledged_.AwaitNone("rdma_cm id");
  if (synchronous_) channel_->Retire();
  if (device_ != nullptr) device_->ReleasePd();
  {
    const std::lock_guard lock(CmMutex());
    LiveIds().erase(this);
  }
  delete this;
  return absl::OkStatus();
}

bool Id::Concerns(const QueuedCmEvent& queued) const {
  const Id* owner = queued.event->owner;
  return owner == this || owner->listener_ == this;
}

absl::Status Id::Migrate(rdma_event_channel* to) {
  if (to == nullptr && synchronous_) return ErrnoError(EINVAL, "the id is synchronous already");
  if (to == channel) return absl::OkStatus();
  FAUX_RETURN_IF_ERROR(DropOwnEvent());
  FAUX_RETURN_IF_ERROR(unacknowledged_.CheckCanWait(emulator_));
  FAUX_ASSIGN_OR_RETURN(const std::shared_ptr<CmChannel> target, ChannelIn(emulator_, to));
  if (std::exchange(synchronous_, to == nullptr)) channel_->Retire();
  {
    const EmulatorLock lock(emulator_);
    for (QueuedCmEvent& queued : channel_->events().Extract(std::bind_front(&Id::Concerns, this))) {
      Id& subject = *static_cast<Id*>(queued.event->id);
      subject.channel = (subject.channel_ = target).get();
      target->events().Push(std::move(queued));
    }
    channel = (channel_ = target).get();
  }
  return absl::OkStatus();
}

absl::Status Id::SetOption(int level, int name, const void* value, size_t size) {
  // There is only one path, whichever the program gives.
  if (level == RDMA_OPTION_IB && name == RDMA_OPTION_IB_PATH) return ResolveRoute();
  const EmulatorLock lock(emulator_);
  switch (level == RDMA_OPTION_ID ? name : -1) {
    case RDMA_OPTION_ID_TOS: {
      FAUX_ASSIGN_OR_RETURN(type_of_service_, OptionValue<uint8_t>(value, size));
      return absl::OkStatus();
    }
    case RDMA_OPTION_ID_REUSEADDR:
      // Connections never keep a port from being bound again.
      return OptionValue<int>(value, size).status();
    case RDMA_OPTION_ID_AFONLY: {
      FAUX_ASSIGN_OR_RETURN(const int only, OptionValue<int>(value, size));
      if (state_ > State::kBound) return ErrnoError(EINVAL, "the id is already in use");
      own_family_only_ = only != 0;
      return absl::OkStatus();
    }
    case RDMA_OPTION_ID_ACK_TIMEOUT: {
      if (qp_type != IBV_QPT_RC) return ErrnoError(EINVAL, "only an RC id has an ACK timeout");
      FAUX_ASSIGN_OR_RETURN(const uint8_t timeout, OptionValue<uint8_t>(value, size));
      FAUX_RETURN_IF_ERROR(emu::CheckAtMost("the ACK timeout", timeout, "its largest code", 31));
      ack_timeout_ = timeout;
      return absl::OkStatus();
    }
    default:
      return ErrnoError(ENOSYS, "there is no option %d at level %d", name, level);
  }
}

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
    if (state_ > State::kBound) return ErrnoError(EINVAL, "the id is already in use");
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
           .packet_life_time = static_cast<uint8_t>(emu::Terms().ack_timeout - 1)};
  route.path_rec = &path_;
  route.num_paths = 1;
}

emu::PortSpace Id::space() const {
  return qp_type == IBV_QPT_UD ? emu::PortSpace::kDatagram : emu::PortSpace::kReliable;
}

absl::Status Id::CheckState(State wanted, const char* complaint) const {
  return state_ == wanted ? absl::OkStatus() : ErrnoError(EINVAL, "%s", complaint);
}

CmEvent& Id::Queue(rdma_cm_event_type type, int status) {
  auto queued = std::make_unique<CmEvent>();
  CmEvent& result = *queued;
  result.id = result.owner = this;
  result.event = type;
  result.status = status;
  channel_->events().Push({std::move(queued)});
  return result;
}

void Id::OnDelivery(const CmEvent& delivered) {
  listener_ = nullptr;
  end_delivered_ |= delivered.event == RDMA_CM_EVENT_DISCONNECTED;
}

absl::Status Id::Process(CmEvent& delivered) {
  const auto fail_as = [&](rdma_cm_event_type type, const absl::Status& status) {
    if (status.ok()) return;
    delivered.event = type;
    delivered.status = -Refuse("rdma_get_cm_event", status);
  };
  switch (delivered.event) {
    case RDMA_CM_EVENT_CONNECT_REQUEST:
      Publish();
      return AttachDevice();
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      fail_as(RDMA_CM_EVENT_ADDR_ERROR, AttachDevice());
      break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      if (qp == nullptr) break;
      delivered.event = RDMA_CM_EVENT_ESTABLISHED;
      fail_as(RDMA_CM_EVENT_CONNECT_ERROR, ConfirmReply());
      break;
    case RDMA_CM_EVENT_REJECTED:
      FailQp();
      break;
    case RDMA_CM_EVENT_MULTICAST_JOIN:
      fail_as(RDMA_CM_EVENT_MULTICAST_ERROR, AttachToGroup(delivered.param.ud.ah_attr));
      break;
    default:
      break;
  }
  return absl::OkStatus();
}

absl::Status Id::DropOwnEvent() {
  return event != nullptr ? Acknowledge(std::exchange(event, nullptr)) : absl::OkStatus();
}

absl::Status Id::Complete() {
  if (!synchronous_) return absl::OkStatus();
  FAUX_RETURN_IF_ERROR(DropOwnEvent());
  FAUX_ASSIGN_OR_RETURN(event, channel_->Get());
  if (event->status == 0) return absl::OkStatus();
  return ErrnoError(event->status < 0 ? -event->status : ECONNREFUSED, "%s with status %d",
                    rdma_event_str(event->event), event->status);
}

absl::StatusOr<Qp*> Id::FindQp() const { return qp != nullptr ? dropin::Find<Qp>(qp) : nullptr; }

}  // namespace fauxband::dropin
