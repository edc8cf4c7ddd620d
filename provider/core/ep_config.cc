#include "provider/core/ep_config.h"

#include <algorithm>

#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

constexpr unsigned kDtoStream = DAT_EVD_DTO_FLAG;
constexpr unsigned kRequestStreams = kDtoStream | DAT_EVD_RMR_BIND_FLAG;
constexpr unsigned kOtherStreams = unsigned{DAT_EVD_SOFTWARE_FLAG} | DAT_EVD_CR_FLAG |
                                   DAT_EVD_CONNECTION_FLAG | DAT_EVD_ASYNC_FLAG;

CompletionMode RequestMode(const DAT_EP_ATTR& attributes) {
  return (attributes.request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0
             ? CompletionMode::kUnsignalled
             : CompletionMode::kThreshold;
}

CompletionMode ReceiveMode(const DAT_EP_ATTR& attributes) {
  const unsigned flags = attributes.recv_completion_flags;
  if ((flags & DAT_COMPLETION_SOLICITED_WAIT_FLAG) != 0) return CompletionMode::kSolicited;
  return (flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0 ? CompletionMode::kUnsignalled
                                                        : CompletionMode::kThreshold;
}

// These two accept a null handle.
bool FindPz(const Ia& ia, DAT_PZ_HANDLE handle, Pz*& pz)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  pz = ia.Find<Pz>(handle);
  return pz != nullptr || handle == nullptr;
}

bool FindEvd(const Ia& ia, DAT_EVD_HANDLE handle, unsigned streams, Evd*& evd)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
  evd = ia.Find<Evd>(handle);
  return evd != nullptr ? evd->takes(streams) : handle == nullptr;
}

bool AreNames(const DAT_NAMED_ATTR* list, DAT_COUNT count) {
  if (count <= 0 || list == nullptr) return count == 0;
  return std::all_of(list, list + count, [](const DAT_NAMED_ATTR& attribute) {
    return attribute.name != nullptr && attribute.value != nullptr;
  });
}

// EP-CREATE-2
bool IsWithinLimits(const Ia& ia, const EpSpec& spec) {
  const DAT_EP_ATTR& asked = spec.attributes;
  const DAT_IA_ATTR& max = ia.limits();
  const auto within = [](DAT_COUNT value, DAT_COUNT limit) { return value >= 0 && value <= limit; };
  const unsigned known_flags = ia.attributes().provider().completion_flags_supported;
  return asked.max_message_size <= max.max_message_size &&
         asked.max_rdma_size <= max.max_rdma_size &&
         ((asked.recv_completion_flags | asked.request_completion_flags) & ~known_flags) == 0 &&
         (asked.recv_completion_flags & DAT_COMPLETION_SUPPRESS_FLAG) == 0 &&
         within(asked.max_recv_dtos, max.max_dto_per_ep) &&
         within(asked.max_request_dtos, max.max_dto_per_ep) &&
         (spec.srq != nullptr ? asked.srq_soft_hw >= DAT_WATERMARK_INFINITE
                              : within(asked.max_recv_iov, max.max_iov_segments_per_dto)) &&
         within(asked.max_request_iov, max.max_iov_segments_per_dto) &&
         within(asked.max_rdma_read_in, max.max_rdma_read_per_ep_in) &&
         within(asked.max_rdma_read_out, max.max_rdma_read_per_ep_out) &&
         within(asked.max_rdma_read_iov, max.max_iov_segments_per_rdma_read) &&
         within(asked.max_rdma_write_iov, max.max_iov_segments_per_rdma_write) &&
         AreNames(asked.ep_transport_specific, asked.ep_transport_specific_count) &&
         AreNames(asked.ep_provider_specific, asked.ep_provider_specific_count);
}

// EP-CREATE-3. `replaced` is about to stop feeding its EVDs, so its modes cause no conflict.
bool CanFeed(const Evd* evd, CompletionMode mode, const EpConfig* replaced) {
  if (evd == nullptr) return true;
  if (mode != CompletionMode::kThreshold && evd->takes(kOtherStreams)) return false;
  for (const CompletionMode other :
       {CompletionMode::kThreshold, CompletionMode::kUnsignalled, CompletionMode::kSolicited}) {
    int feeds = evd->feeds_in(other);
    if (replaced != nullptr) {
      for (const Evd::Feed* own : {&replaced->receive_evd(), &replaced->request_evd()}) {
        if (own->get() == evd && own->mode() == other) --feeds;
      }
    }
    if (other != mode && feeds > 0) return false;
  }
  return true;
}

DAT_RETURN Check(const Ia& ia, const EpSpec& spec, const EpConfig* replaced,
                 DAT_RETURN_SUBTYPE position) {
  const DAT_EP_ATTR& asked = spec.attributes;
  const bool datagram = asked.service_type == kDatagramService;
  if (!datagram && asked.service_type != DAT_SERVICE_TYPE_RC) return BadArgument(position);
  if (asked.qos != DAT_QOS_BEST_EFFORT || (datagram && !ia.info().has_datagrams)) {
    return kNotSupported;
  }
  const bool one_evd = spec.receive_evd != nullptr && spec.receive_evd == spec.request_evd;
  const bool valid = IsWithinLimits(ia, spec) &&
                     (!one_evd || ReceiveMode(asked) == RequestMode(asked)) &&
                     CanFeed(spec.receive_evd, ReceiveMode(asked), replaced) &&
                     CanFeed(spec.request_evd, RequestMode(asked), replaced);
  return valid ? kOk : BadArgument(position);
}

bool DepthFits(DAT_COUNT depth, const Evd* evd) { return (depth != 0) == (evd != nullptr); }

void CopyMasked(DAT_EP_PARAM_MASK mask, const DAT_EP_ATTR& from, DAT_EP_ATTR& to) {
  const auto copy = [&](DAT_EP_PARAM_MASK bit, auto field) {
    if ((mask & bit) != 0) to.*field = from.*field;
  };
  using A = DAT_EP_ATTR;
  copy(DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &A::service_type);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &A::max_message_size);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE, &A::max_rdma_size);
  copy(DAT_EP_FIELD_EP_ATTR_QOS, &A::qos);
  copy(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &A::recv_completion_flags);
  copy(DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS, &A::request_completion_flags);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &A::max_recv_dtos);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &A::max_request_dtos);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, &A::max_recv_iov);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV, &A::max_request_iov);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, &A::max_rdma_read_in);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, &A::max_rdma_read_out);
  copy(DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW, &A::srq_soft_hw);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV, &A::max_rdma_read_iov);
  copy(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV, &A::max_rdma_write_iov);
  copy(DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR, &A::ep_transport_specific_count);
  copy(DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR, &A::ep_transport_specific);
  copy(DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR, &A::ep_provider_specific_count);
  copy(DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR, &A::ep_provider_specific);
}

// A consumer may pass back the list that a query gave it. With a larger count, we would read past
// the end of our own copy.
bool OutgrowsList(const DAT_NAMED_ATTR* list, DAT_COUNT count, const DAT_NAMED_ATTR* own_list,
                  DAT_COUNT own_count) {
  return list == own_list && count > own_count;
}

}  // namespace

DAT_EP_ATTR EpConfig::DefaultAttributes(const Ia& ia) {
  const DAT_IA_ATTR& max = ia.limits();
  const DAT_COUNT depth = std::min(16, max.max_dto_per_ep);
  const DAT_COUNT segments = std::min(4, max.max_iov_segments_per_dto);
  return {.service_type = DAT_SERVICE_TYPE_RC,
          .max_message_size = max.max_message_size,
          .max_rdma_size = max.max_rdma_size,
          .qos = DAT_QOS_BEST_EFFORT,
          .recv_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG,
          .request_completion_flags = DAT_COMPLETION_EVD_THRESHOLD_FLAG,
          .max_recv_dtos = depth,
          .max_request_dtos = depth,
          .max_recv_iov = segments,
          .max_request_iov = segments,
          .max_rdma_read_in = std::min(4, max.max_rdma_read_per_ep_in),
          .max_rdma_read_out = std::min(4, max.max_rdma_read_per_ep_out),
          .srq_soft_hw = DAT_WATERMARK_INFINITE,
          .max_rdma_read_iov = std::min(segments, max.max_iov_segments_per_rdma_read),
          .max_rdma_write_iov = segments};
}

DAT_RETURN EpConfig::Describe(Ia& ia, const DAT_EP_PARAM& handles, const DAT_EP_ATTR* attributes,
                              DAT_RETURN_SUBTYPE attributes_position, EpSpec& spec) {
  if (!FindPz(ia, handles.pz_handle, spec.pz)) return BadHandle(DAT_INVALID_HANDLE_PZ);
  if (!FindEvd(ia, handles.recv_evd_handle, kDtoStream, spec.receive_evd)) {
    return BadHandle(DAT_INVALID_HANDLE_EVD_RECV);
  }
  if (!FindEvd(ia, handles.request_evd_handle, kRequestStreams, spec.request_evd)) {
    return BadHandle(DAT_INVALID_HANDLE_EVD_REQUEST);
  }
  if (!FindEvd(ia, handles.connect_evd_handle, DAT_EVD_CONNECTION_FLAG, spec.connect_evd)) {
    return BadHandle(DAT_INVALID_HANDLE_EVD_CONN);
  }
  spec.srq = ia.Find<Srq>(handles.srq_handle);
  if (spec.srq != nullptr && spec.srq->pz() != spec.pz) return BadArgument(DAT_INVALID_ARG2);
  spec.attributes = attributes != nullptr ? *attributes : DefaultAttributes(ia);
  if (attributes != nullptr && !(DepthFits(attributes->max_recv_dtos, spec.receive_evd) &&
                                 DepthFits(attributes->max_request_dtos, spec.request_evd))) {
    return BadArgument(attributes_position);
  }
  return Check(ia, spec, nullptr, attributes_position);
}

DAT_RETURN EpConfig::DescribeChange(Ia& ia, DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& changes,
                                    EpSpec& spec) const {
  spec = {pz(), receive_evd_.get(), request_evd_.get(), connect_evd(), srq(), attributes_};
  CopyMasked(mask, changes.ep_attr, spec.attributes);
  const DAT_EP_ATTR& asked = spec.attributes;
  const auto keeps = [mask](DAT_EP_PARAM_MASK field) { return (mask & field) == 0; };
  const bool valid =
      (keeps(DAT_EP_FIELD_PZ_HANDLE) || FindPz(ia, changes.pz_handle, spec.pz)) &&
      (keeps(DAT_EP_FIELD_RECV_EVD_HANDLE) ||
       FindEvd(ia, changes.recv_evd_handle, kDtoStream, spec.receive_evd)) &&
      (keeps(DAT_EP_FIELD_REQUEST_EVD_HANDLE) ||
       FindEvd(ia, changes.request_evd_handle, kRequestStreams, spec.request_evd)) &&
      (keeps(DAT_EP_FIELD_CONNECT_EVD_HANDLE) ||
       FindEvd(ia, changes.connect_evd_handle, DAT_EVD_CONNECTION_FLAG, spec.connect_evd)) &&
      (spec.srq == nullptr || spec.srq->pz() == spec.pz) &&
      (asked.max_recv_dtos != 0 || spec.receive_evd == nullptr) &&
      (asked.max_request_dtos != 0 || spec.request_evd == nullptr) &&
      !OutgrowsList(asked.ep_transport_specific, asked.ep_transport_specific_count,
                    attributes_.ep_transport_specific, attributes_.ep_transport_specific_count) &&
      !OutgrowsList(asked.ep_provider_specific, asked.ep_provider_specific_count,
                    attributes_.ep_provider_specific, attributes_.ep_provider_specific_count);
  return valid ? Check(ia, spec, this, DAT_INVALID_ARG3) : BadArgument(DAT_INVALID_ARG3);
}

EpConfig::EpConfig(const EpSpec& spec)
    : pz_(spec.pz),
      receive_evd_(spec.receive_evd, ReceiveMode(spec.attributes)),
      request_evd_(spec.request_evd, RequestMode(spec.attributes)),
      connect_evd_(spec.connect_evd),
      srq_(spec.srq),
      transport_names_(spec.attributes.ep_transport_specific,
                       spec.attributes.ep_transport_specific_count),
      provider_names_(spec.attributes.ep_provider_specific,
                      spec.attributes.ep_provider_specific_count),
      attributes_(spec.attributes) {
  attributes_.ep_transport_specific = transport_names_.list();
  attributes_.ep_provider_specific = provider_names_.list();
}

DAT_COUNT EpConfig::max_read_segments() const {
  return std::max(attributes_.max_request_iov, attributes_.max_rdma_read_iov);
}

DAT_COUNT EpConfig::max_write_segments() const {
  return std::max(attributes_.max_request_iov, attributes_.max_rdma_write_iov);
}

EpConfig::Names::Names(const DAT_NAMED_ATTR* list, DAT_COUNT count) {
  texts_.reserve(2 * count);
  for (const DAT_NAMED_ATTR& attribute : std::span(list, count)) {
    const char* name = texts_.emplace_back(attribute.name).c_str();
    list_.push_back({name, texts_.emplace_back(attribute.value).c_str()});
  }
}

}  // namespace fauxband::provider
