#include "dropin/cm/id.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <iterator>

#include "absl/container/flat_hash_set.h"
#include "dropin/verbs/quarantine.h"

namespace fauxband::dropin {
namespace {

absl::flat_hash_set<const rdma_cm_id*>& LiveIds() ABSL_EXCLUSIVE_LOCKS_REQUIRED(cm_mutex) {
  static auto* const ids = new absl::flat_hash_set<const rdma_cm_id*>;
  return *ids;
}

// The program's channel, or for null a new one.
absl::StatusOr<std::shared_ptr<CmChannel>> ChannelIn(emu::Emulator& emulator,
                                                     const rdma_event_channel* channel) {
  if (channel == nullptr) return CmChannel::Create(emulator);
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<CmChannel> found, CmChannel::Find(channel));
  if (&found->emulator() == &emulator) return found;
  return ErrnoError(EINVAL, "the channel was made before a fork, or on another emulator");
}

absl::Status IdBeingDestroyed() {
  return ErrnoError(EINVAL,
                    "the id is being destroyed, and only waits for its events to be acknowledged");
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

}  // namespace

Id::Id(std::shared_ptr<CmChannel> event_channel, bool synchronous, emu::HostIndex host,
       void* user_context, rdma_port_space port_space)
    : rdma_cm_id{.channel = event_channel.get(), .context = user_context, .ps = port_space},
      emulator_(event_channel->emulator()),
      host_(host),
      channel_(std::move(event_channel)),
      synchronous_(synchronous) {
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
  Id* const id = new Id(std::move(found), /*synchronous=*/channel == nullptr, emulator->host(),
                        context, static_cast<rdma_port_space>(port_space));
  id->Publish();
  return id;
}

std::shared_ptr<CmChannel> Id::OwnChannel() const {
  const EmulatorLock lock(emulator_);
  return synchronous_ ? channel_ : nullptr;
}

void Id::Publish() {
  const MutexLock lock(cm_mutex);
  assert(!LiveIds().contains(this));
  LiveIds().insert(this);
}

absl::StatusOr<Id*> Id::Find(rdma_cm_id* id, Dying dying) {
  const MutexLock lock(cm_mutex);
  if (!LiveIds().contains(id)) {
    ReportIfQuarantined(id);
    return ErrnoError(EINVAL, "there is no id at %p; has it been destroyed?", id);
  }
  Id* const found = static_cast<Id*>(id);
  if (found->dying_ && dying == Dying::kRefused) return IdBeingDestroyed();
  return found;
}

absl::Status Id::Destroy() {
  FAUX_RETURN_IF_ERROR(DropOwnEvent());
  FAUX_RETURN_IF_ERROR(unacknowledged_.CheckCanWait(emulator_));
  if (dying_.exchange(true)) return IdBeingDestroyed();
  Run(emulator_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    state_ = State::kIdle;
    StopWatchingDevice();
    connection_.reset();
    bound_port_.reset();
    for (const QueuedCmEvent& queued : ExtractEvents()) {
      if (queued.event->listen_id == this) delete static_cast<Id*>(queued.event->id);
    }
  });
  unacknowledged_.AwaitNone("rdma_cm id");
  if (const std::shared_ptr<CmChannel> own = OwnChannel()) own->Retire();
  if (device_ != nullptr) device_->ReleasePd();
  {
    const MutexLock lock(cm_mutex);
    LiveIds().erase(this);
  }
  emu::Checker* const checker = emulator_.checker();
  if (checker == nullptr || !checker->findings().wants(emu::Check::kUseAfterDestroy)) {
    delete this;
    return absl::OkStatus();
  }
  const rdma_cm_id* const abi = this;
  this->~Id();
  Quarantine(this, abi, "rdma_cm id");
  return absl::OkStatus();
}

std::vector<QueuedCmEvent> Id::ExtractEvents() {
  std::vector<QueuedCmEvent> events = channel_->events().Extract(this);
  for (size_t index = 0, own = events.size(); index < own; ++index) {
    const CmEvent& queued = *events[index].event;
    if (queued.listen_id != this) continue;
    std::ranges::move(channel_->events().Extract(static_cast<Id*>(queued.id)),
                      std::back_inserter(events));
  }
  return events;
}

absl::Status Id::Migrate(rdma_event_channel* to) {
  const std::shared_ptr<CmChannel> own = OwnChannel();
  if (to == nullptr && own != nullptr) return ErrnoError(EINVAL, "the id is synchronous already");
  if (to == channel) return absl::OkStatus();
  FAUX_RETURN_IF_ERROR(DropOwnEvent());
  FAUX_RETURN_IF_ERROR(unacknowledged_.CheckCanWait(emulator_));
  FAUX_ASSIGN_OR_RETURN(const std::shared_ptr<CmChannel> target, ChannelIn(emulator_, to));
  if (own != nullptr) own->Retire();
  {
    const EmulatorLock lock(emulator_);
    for (QueuedCmEvent& queued : ExtractEvents()) {
      Id& subject = *static_cast<Id*>(queued.event->id);
      subject.channel = (subject.channel_ = target).get();
      const Id* const owner = queued.event->owner;
      target->events().Push(owner, std::move(queued));
    }
    channel = (channel_ = target).get();
    synchronous_ = to == nullptr;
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
    case RDMA_OPTION_ID_REUSEADDR: {
      FAUX_ASSIGN_OR_RETURN(const int reuse, OptionValue<int>(value, size));
      if (reuse != 0 ? state_ == State::kListening : state_ != State::kIdle) {
        return ErrnoError(EINVAL, "the id is already in use");
      }
      shares_port_ = reuse != 0;
      if (bound_port_ != nullptr) bound_port_->Share();
      return absl::OkStatus();
    }
    case RDMA_OPTION_ID_AFONLY: {
      FAUX_ASSIGN_OR_RETURN(const int only, OptionValue<int>(value, size));
      if (is_in_use()) return ErrnoError(EINVAL, "the id is already in use");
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

emu::PortSpace Id::space() const {
  return qp_type == IBV_QPT_UD ? emu::PortSpace::kDatagram : emu::PortSpace::kReliable;
}

absl::Status Id::CheckState(State wanted, const char* complaint) const {
  if (state_ == State::kRemoved) return ErrnoError(ENODEV, "the id's device has been removed");
  return state_ == wanted ? absl::OkStatus() : ErrnoError(EINVAL, "%s", complaint);
}

CmEvent& Id::Queue(rdma_cm_event_type type, int status) {
  auto queued = std::make_unique<CmEvent>();
  CmEvent& result = *queued;
  result.id = this;
  // A request belongs to its listener.
  result.listen_id = type == RDMA_CM_EVENT_CONNECT_REQUEST ? listener_ : nullptr;
  result.owner = result.listen_id != nullptr ? listener_ : this;
  result.event = type;
  result.status = status;
  channel_->events().Push(result.owner, {std::move(queued)});
  return result;
}

void Id::OnDelivery(const CmEvent& delivered) {
  if (listener_ != nullptr) --std::exchange(listener_, nullptr)->waiting_requests_;
  end_delivered_ |= delivered.event == RDMA_CM_EVENT_DISCONNECTED;
}

// librdmacm has a CONNECT_ERROR stand for what follows from it.
bool Id::Hides(const CmEvent& delivered) const {
  return had_connect_error_ && (delivered.event == RDMA_CM_EVENT_REJECTED ||
                                delivered.event == RDMA_CM_EVENT_DISCONNECTED);
}

absl::Status Id::Process(CmEvent& delivered) {
  const auto fail_as = [&](rdma_cm_event_type type, const absl::Status& status) {
    if (status.ok()) return;
    delivered.event = type;
    Refuse("rdma_get_cm_event", status);
    // librdmacm puts the result of the call that failed there.
    delivered.status = -1;
  };
  if (delivered.is_forced && delivered.event != RDMA_CM_EVENT_REJECTED) return absl::OkStatus();
  switch (delivered.event) {
    case RDMA_CM_EVENT_CONNECT_REQUEST:
      Publish();
      return AttachDevice();
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      fail_as(RDMA_CM_EVENT_ADDR_ERROR, AttachDevice());
      Run(emulator_, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) { ShowAddresses(); });
      break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      if (qp == nullptr) break;
      delivered.event = RDMA_CM_EVENT_ESTABLISHED;
      fail_as(RDMA_CM_EVENT_CONNECT_ERROR, ConfirmReply());
      had_connect_error_ = delivered.status != 0;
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
  const std::shared_ptr<CmChannel> own = OwnChannel();
  if (own == nullptr) return absl::OkStatus();
  FAUX_RETURN_IF_ERROR(DropOwnEvent());
  FAUX_ASSIGN_OR_RETURN(event, own->Get());
  if (event->status == 0) return absl::OkStatus();
  return ErrnoError(event->status < 0 ? -event->status : ECONNREFUSED, "%s with status %d",
                    rdma_event_str(event->event), event->status);
}

absl::StatusOr<Qp*> Id::FindQp() const { return qp != nullptr ? dropin::Find<Qp>(qp) : nullptr; }

}  // namespace fauxband::dropin
