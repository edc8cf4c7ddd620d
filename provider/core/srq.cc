#include "provider/core/srq.h"

#include "base/os.h"
#include "provider/core/ia.h"
#include "provider/core/segments.h"
#include "provider/core/work_queues.h"

namespace fauxband::provider {

DAT_RETURN Srq::Create(Ia& ia, DAT_PZ_HANDLE pz_handle, DAT_SRQ_ATTR* attributes,
                       DAT_SRQ_HANDLE* result) {
  Pz* pz = ia.Find<Pz>(pz_handle);
  if (pz == nullptr) return BadHandle(DAT_INVALID_HANDLE_PZ);
  if (ia.limits().max_srqs == 0) return kNotSupported;
  const DAT_COUNT max_segments =
      std::min(ia.info().limits.max_srq_sge, ia.limits().max_iov_segments_per_dto);
  if (attributes == nullptr || attributes->low_watermark != DAT_SRQ_LW_DEFAULT ||
      attributes->max_recv_dtos <= 0 || attributes->max_recv_dtos > ia.limits().max_recv_per_srq ||
      attributes->max_recv_iov <= 0 || attributes->max_recv_iov > max_segments) {
    return BadArgument(DAT_INVALID_ARG3);
  }
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG4);

  Srq& srq = ia.Make<Srq>(*pz, *attributes);
  auto queue =
      pz->domain().CreateSrq(srq.subscription_.tag(), srq.adapter_depth_, srq.max_segments_);
  if (!queue.ok()) {
    ia.Destroy(srq);
    return Refuse(queue.status(), DAT_RESOURCE_SRQ);
  }
  srq.queue_ = *std::move(queue);
  ia.counters().Count(DCNT_IA_SRQ_CREATE);
  *result = srq.handle();
  return kOk;
}

bool Srq::can_resize() const {
  return (ia().info().limits.device_cap_flags & IBV_DEVICE_SRQ_RESIZE) != 0;
}

// DAT has no way to say that an SRQ cannot grow. If the adapter's cannot, the backlog makes up for
// it, and a burst that outruns the backlog is retried. Where nothing is retried, the adapter's SRQ
// is as large as it could ever be asked to be.
DAT_COUNT Srq::FirstAdapterDepth(DAT_COUNT asked) const {
  constexpr DAT_COUNT kLeastFixedDepth = 255;
  const DAT_COUNT most = ia().limits().max_recv_per_srq;
  if (can_resize()) return asked;
  return ia().info().missing_receive_is_fatal ? most
                                              : std::max(asked, std::min(kLeastFixedDepth, most));
}

Srq::Srq(Ia& ia, Pz& pz, const DAT_SRQ_ATTR& attributes)
    : Object(ia, kType),
      pz_(&pz),
      subscription_(ia.dispatcher(), *this),
      adapter_depth_(FirstAdapterDepth(attributes.max_recv_dtos)),
      depth_(attributes.max_recv_dtos),
      max_segments_(attributes.max_recv_iov) {
  AddSlots(depth_);
}

void Srq::AddSlots(DAT_COUNT depth) {
  cookies_.reserve(depth);
  free_slots_.reserve(depth);
  while (std::ssize(cookies_) < depth) {
    free_slots_.push_back(cookies_.size());
    cookies_.emplace_back();
  }
}

DAT_RETURN Srq::Free() {
  if (in_use()) return BadState(DAT_INVALID_STATE_SRQ_IN_USE);
  ia().counters().Count(DCNT_IA_SRQ_FREE);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN Srq::Query(DAT_SRQ_PARAM_MASK mask, DAT_SRQ_PARAM* result) {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_SRQ_FIELD_ALL, result));
  ia().dispatcher().Progress();
  *result = {.ia_handle = ia().consumer_handle(),
             .srq_state = state_,
             .pz_handle = pz_->handle(),
             .max_recv_dtos = depth_,
             .max_recv_iov = max_segments_,
             .low_watermark = low_watermark_,
             .available_dto_count = available(),
             .outstanding_dto_count = outstanding()};
  return kOk;
}

DAT_RETURN Srq::Resize(DAT_COUNT depth) {
  if (depth <= 0 || depth > ia().limits().max_recv_per_srq) return BadArgument(DAT_INVALID_ARG2);
  if (depth < outstanding() || depth < low_watermark_) return BadState(DAT_NO_SUBTYPE);
  AddSlots(depth);
  if (depth > adapter_depth_ && !can_resize()) {
    backlog_.Resize(cookies_.size());
    backlog_lists_.resize(cookies_.size() * max_segments_);
    backlog_counts_.resize(cookies_.size());
  } else if (depth > adapter_depth_) {
    if (const absl::Status grown = queue_->Resize(depth); !grown.ok()) {
      return Refuse(grown, DAT_RESOURCE_SRQ);
    }
    adapter_depth_ = depth;
  }
  depth_ = depth;
  return kOk;
}

DAT_RETURN Srq::SetLowWatermark(DAT_COUNT mark) {
  if (mark < 0 || mark > depth_) return BadArgument(DAT_INVALID_ARG2);
  ia().dispatcher().Progress();
  low_watermark_ = mark;
  watch_ = mark > 0 ? ia().dispatcher().Watch() : Use<Usable>();
  CheckWatermark();
  return kOk;
}

void Srq::CheckWatermark() {
  if (!watch_ || available() >= low_watermark_) return;
  watch_ = {};
  ia().RaiseAsync(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_LOW_WATERMARK_EVENT);
}

DAT_RETURN Srq::Post(DAT_COUNT count, DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie) {
  if (state_ == DAT_SRQ_STATE_ERROR) return BadState(DAT_INVALID_STATE_SRQ_ERROR);
  Segments segments;
  FAUX_RETURN_IF_REFUSED(
      segments.Translate(ia(), pz(), Segments::Purpose::kReceive, count, triplets, max_segments_));
  if (outstanding() >= depth_) return OutOf(DAT_RESOURCE_SRQ);
  const uint32_t slot = free_slots_.back();
  if (available() >= adapter_depth_) {
    std::ranges::copy(segments.list(), &backlog_lists_[size_t{slot} * max_segments_]);
    backlog_counts_[slot] = segments.list().size();
    backlog_.Push(slot);
    if (!backlog_watch_) backlog_watch_ = ia().dispatcher().Watch();
  } else if (const absl::Status posted = PostToAdapter(slot, segments.list()); !posted.ok()) {
    return Refuse(posted, DAT_RESOURCE_SRQ);
  }
  free_slots_.pop_back();
  cookies_[slot] = cookie;
  return kOk;
}

absl::Status Srq::PostToAdapter(uint32_t slot, std::span<ibv_sge> list) {
  return queue_->Post({.wr_id = subscription_.WorkId(slot),
                       .sg_list = list.data(),
                       .num_sge = static_cast<int>(list.size())});
}

void Srq::PostOldestOfBacklog() {
  const uint32_t slot = backlog_.Pop();
  if (backlog_.empty()) backlog_watch_ = {};
  const absl::Status posted =
      PostToAdapter(slot, {&backlog_lists_[size_t{slot} * max_segments_], backlog_counts_[slot]});
  if (posted.ok() || state_ == DAT_SRQ_STATE_ERROR) return;
  Report(posted.message());
  Fail();
}

absl::StatusOr<std::shared_ptr<CompletionLanes::Reservation>> Srq::Reserve(Evd* solicited_evd) {
  std::erase_if(reservations_, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<CompletionLanes::Reservation> reservation = reservations_[solicited_evd].lock();
  if (reservation == nullptr) {
    FAUX_ASSIGN_OR_RETURN(
        reservation,
        ia().dispatcher().lanes().Reserve(
            can_resize() ? ia().limits().max_recv_per_srq : adapter_depth_, solicited_evd));
    reservations_[solicited_evd] = reservation;
  }
  return reservation;
}

void Srq::OnCompletion(const ibv_wc& completion, uint32_t slot) {
  free_slots_.push_back(slot);
  if (!backlog_.empty()) PostOldestOfBacklog();
  const auto& users = ia().index().srq_users;
  if (const auto user = users.find(completion.qp_num); user != users.end()) {
    user->second->OnSharedReceive(completion, cookies_[slot], unreaped_);
  }
  CheckWatermark();
}

void Srq::OnEvent(transport::Event& /*event*/) { Fail(); }

void Srq::Fail() {
  state_ = DAT_SRQ_STATE_ERROR;
  ia().RaiseAsync(DAT_ASYNC_ERROR_EP_BROKEN, handle(), DAT_SRQ_TRANSFER_TO_ERROR);
}

}  // namespace fauxband::provider
