#include "provider/core/endpoint.h"

#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

constexpr DAT_EP_PARAM_MASK kEvdFields = DAT_EP_FIELD_RECV_EVD_HANDLE |
                                         DAT_EP_FIELD_REQUEST_EVD_HANDLE |
                                         DAT_EP_FIELD_CONNECT_EVD_HANDLE;
constexpr DAT_EP_PARAM_MASK kModifiableFields =
    DAT_EP_FIELD_PZ_HANDLE | kEvdFields | DAT_EP_FIELD_EP_ATTR_ALL;
constexpr DAT_EP_PARAM_MASK kNamedFields =
    DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR | DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR |
    DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR | DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR;

// Whether events of this number can point into an endpoint's private data.
bool IsConnectionEvent(unsigned number) {
  return (number >= DAT_CONNECTION_EVENT_ESTABLISHED &&
          number <= DAT_CONNECTION_EVENT_UNREACHABLE) ||
         (number >= DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED &&
          number <= DAT_IB_UD_CONNECTION_ERROR_EVENT);
}

}  // namespace

DAT_RETURN Endpoint::Create(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                            DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                            const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result) {
  return CreateFrom(ia,
                    {.pz_handle = pz,
                     .recv_evd_handle = receive_evd,
                     .request_evd_handle = request_evd,
                     .connect_evd_handle = connect_evd},
                    attributes, 6, result);
}

DAT_RETURN Endpoint::CreateWithSrq(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                                   DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                   DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                   DAT_EP_HANDLE* result) {
  if (ia.Find<Srq>(srq) == nullptr) return BadHandle(DAT_INVALID_HANDLE_SRQ);
  if (attributes == nullptr) return BadArgument(DAT_INVALID_ARG7);
  return CreateFrom(ia,
                    {.pz_handle = pz,
                     .recv_evd_handle = receive_evd,
                     .request_evd_handle = request_evd,
                     .connect_evd_handle = connect_evd,
                     .srq_handle = srq},
                    attributes, 7, result);
}

DAT_RETURN Endpoint::CreateFrom(Ia& ia, const DAT_EP_PARAM& handles, const DAT_EP_ATTR* attributes,
                                int attributes_position, DAT_EP_HANDLE* result) {
  EpSpec spec = {};
  FAUX_RETURN_IF_REFUSED(
      EpConfig::Describe(ia, handles, attributes, Argument(attributes_position), spec));
  if (result == nullptr) return BadArgument(Argument(attributes_position + 1));
  const Endpoint* ep = Make(ia, spec);
  if (ep == nullptr) return OutOf(DAT_RESOURCE_TEP);
  *result = ep->handle();
  return kOk;
}

Endpoint* Endpoint::Make(Ia& ia, const EpSpec& spec) {
  if (ia.CountOf(kType) >= ia.limits().max_eps) return nullptr;
  ia.counters().Count(DCNT_IA_EP_CREATE);
  return &ia.Make<Endpoint>(spec);
}

Endpoint::Endpoint(Ia& ia, const EpSpec& spec)
    : Object(ia, kType),
      config_(spec),
      queues_(*this, config_,
              [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { ReviewQueues(); }) {
  ApplyInitialWatermarks();
}

Endpoint::~Endpoint() {
  if (Evd* evd = config_.connect_evd()) {
    evd->Discard([this](const DAT_EVENT& event) {
      return IsConnectionEvent(event.event_number) &&
             event.event_data.connect_event_data.ep_handle == handle();
    });
  }
  if (is_datagram() && config_.pz() != nullptr) {
    absl::erase_if(config_.pz()->destinations(),
                   [this](const auto& entry) { return entry.second.resolver == this; });
  }
}

// EP-WM-2
void Endpoint::ApplyInitialWatermarks() {
  if (config_.srq() == nullptr) return;
  const auto or_infinite = [](DAT_COUNT mark) { return mark != 0 ? mark : DAT_WATERMARK_INFINITE; };
  queues_.SetWatermarks(or_infinite(config_.attributes().srq_soft_hw),
                        or_infinite(config_.attributes().max_recv_dtos));
}

DAT_RETURN Endpoint::Free() {
  if (state_ == DAT_EP_STATE_RESERVED || state_ == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING ||
      state_ == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING) {
    return WrongState();
  }
  ia().counters().Count(DCNT_IA_EP_FREE);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN Endpoint::Query(DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* result) {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_EP_FIELD_ALL, result));
  ia().dispatcher().Progress();
  const int family = ia().info().address.family();
  *result = {.ia_handle = ia().consumer_handle(),
             .ep_state = state_,
             .comm = is_datagram() ? DAT_COMM{family, SOCK_DGRAM, IPPROTO_UDP}
                                   : DAT_COMM{family, SOCK_STREAM, IPPROTO_TCP},
             .local_ia_address_ptr = ia().limits().ia_address_ptr,
             .local_port_qual = local_qualifier_,
             // Never null.
             .remote_ia_address_ptr = peer_.address.get(),
             .remote_port_qual = peer_.qualifier,
             .pz_handle = HandleOf(config_.pz()),
             .recv_evd_handle = HandleOf(config_.receive_evd().get()),
             .request_evd_handle = HandleOf(config_.request_evd().get()),
             .connect_evd_handle = HandleOf(config_.connect_evd()),
             .srq_handle = HandleOf(config_.srq()),
             .ep_attr = config_.attributes()};
  return kOk;
}

DAT_RETURN Endpoint::Modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* changes) {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, kModifiableFields, changes));
  if (mask == 0) return kOk;
  if (!IsModifiable(mask)) return WrongState();
  EpSpec spec = {};
  FAUX_RETURN_IF_REFUSED(config_.DescribeChange(ia(), mask, *changes, spec));
  if (!queues_.CanAdopt(spec)) return BadArgument(DAT_INVALID_ARG3);
  config_ = EpConfig(spec);
  queues_.Reconfigure();
  if ((mask & (DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW | DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS)) != 0) {
    ApplyInitialWatermarks();
  }
  return kOk;
}

// EP-MODIFY-2
bool Endpoint::IsModifiable(DAT_EP_PARAM_MASK mask) const {
  // A datagram endpoint keeps its QP from its first SIDR exchange on.
  if (queues_.qp() != nullptr) return false;
  if ((mask & DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS) != 0 && queues_.receives() > 0) {
    return false;
  }
  switch (state_) {
    case DAT_EP_STATE_UNCONNECTED:
      return true;
    case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
      return (mask & kNamedFields) == 0;
    case DAT_EP_STATE_RESERVED:
    case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
      return (mask & (kNamedFields | DAT_EP_FIELD_PZ_HANDLE)) == 0;
    default:
      return false;
  }
}

DAT_RETURN Endpoint::GetStatus(DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle,
                               DAT_BOOLEAN* requests_idle) {
  ia().dispatcher().Progress();
  SetIfWanted(state, state_);
  SetIfWanted(receives_idle, Boolean(queues_.receives() == 0));
  SetIfWanted(requests_idle, Boolean(queues_.requests() == 0));
  // Programs call this in a loop to wait for a change, so let other threads run.
  ia().LetOthersRun();
  return kOk;
}

// EP-RQ-1. Messages arrive in order, so the span of the receives always equals their count.
DAT_RETURN Endpoint::QueryReceives(DAT_COUNT* count, DAT_COUNT* span) {
  ia().dispatcher().Progress();
  SetIfWanted(count, queues_.receives());
  SetIfWanted(span, queues_.receives());
  return kOk;
}

DAT_RETURN Endpoint::SetWatermark(DAT_COUNT soft, DAT_COUNT hard) {
  if (soft < DAT_WATERMARK_INFINITE) return BadArgument(DAT_INVALID_ARG2);
  if (hard < DAT_WATERMARK_INFINITE) return BadArgument(DAT_INVALID_ARG3);
  ia().dispatcher().Progress();
  queues_.SetWatermarks(soft, hard);
  ReviewQueues();
  return kOk;
}

DAT_RETURN Endpoint::WrongState() const {
  switch (state_) {
    case DAT_EP_STATE_UNCONNECTED:
      return BadState(DAT_INVALID_STATE_EP_UNCONNECTED);
    case DAT_EP_STATE_RESERVED:
      return BadState(DAT_INVALID_STATE_EP_RESERVED);
    case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING:
      return BadState(DAT_INVALID_STATE_EP_PASSCONNPENDING);
    case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING:
      return BadState(DAT_INVALID_STATE_EP_TENTCONNPENDING);
    case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING:
      return BadState(DAT_INVALID_STATE_EP_ACTCONNPENDING);
    case DAT_EP_STATE_COMPLETION_PENDING:
      return BadState(DAT_INVALID_STATE_EP_COMPLPENDING);
    case DAT_EP_STATE_CONNECTED:
      return BadState(DAT_INVALID_STATE_EP_CONNECTED);
    case DAT_EP_STATE_DISCONNECT_PENDING:
      return BadState(DAT_INVALID_STATE_EP_DISCPENDING);
    default:
      return BadState(DAT_INVALID_STATE_EP_DISCONNECTED);
  }
}

DAT_RETURN Endpoint::AdmitRequest(DAT_COMPLETION_FLAGS flags, DAT_RETURN_SUBTYPE flags_position) {
  if (state_ != DAT_EP_STATE_CONNECTED && state_ != DAT_EP_STATE_DISCONNECTED) return WrongState();
  const Evd::Feed& feed = config_.request_evd();
  if (feed.get() == nullptr) return BadState(DAT_INVALID_STATE_EP_EVD_REQUEST);
  unsigned allowed = ia().attributes().provider().completion_flags_supported;
  if (feed.mode() != CompletionMode::kUnsignalled) allowed &= ~DAT_COMPLETION_UNSIGNALLED_FLAG;
  if ((flags & ~allowed) != 0) return BadArgument(flags_position);
  if (!queues_.has_room_for_request()) ia().dispatcher().Progress();
  return queues_.has_room_for_request() ? kOk : OutOf(DAT_RESOURCE_TEP);
}

}  // namespace fauxband::provider
