#include "provider/core/work_queues.h"

#include <algorithm>

#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

enum Direction : uint32_t { kRequest, kReceive };

// Beyond this, copying into the work request saves little and makes every slot larger.
constexpr uint32_t kMaxInlineSize = 64;

unsigned SendFlags(const Request& request) {
  constexpr unsigned kFences =
      unsigned{DAT_COMPLETION_BARRIER_FENCE_FLAG} | DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG;
  return (request.flags & kFences) != 0 ? IBV_SEND_SIGNALED | IBV_SEND_FENCE : IBV_SEND_SIGNALED;
}

bool CarriesPayload(ibv_wr_opcode opcode) {
  return opcode != IBV_WR_RDMA_READ && opcode != IBV_WR_ATOMIC_FETCH_AND_ADD &&
         opcode != IBV_WR_ATOMIC_CMP_AND_SWP;
}

bool Exceeds(DAT_COUNT held, DAT_COUNT mark) {
  return mark != DAT_WATERMARK_INFINITE && held > mark;
}

}  // namespace

WorkQueues::WorkQueues(const Object& ep, const EpConfig& config, std::function<void()> on_change)
    : ep_(ep), ia_(ep.ia()), config_(config), on_change_(std::move(on_change)) {
  Reconfigure();
}

WorkQueues::~WorkQueues() {
  dying_ = true;
  Close();
}

bool WorkQueues::CanAdopt(const EpSpec& spec) const {
  return receives_.empty() ||
         (spec.receive_evd != nullptr && spec.attributes.max_recv_dtos >= receives() &&
          std::ranges::all_of(waiting_lists_, [&spec](const std::vector<ibv_sge>& list) {
            return std::ssize(list) <= spec.attributes.max_recv_iov;
          }));
}

void WorkQueues::Reconfigure() {
  requests_.Resize(config_.attributes().max_request_dtos);
  receives_.Resize(config_.srq() != nullptr ? 0 : config_.attributes().max_recv_dtos);
}

absl::Status WorkQueues::Open() {
  absl::Status opened = CreateQp();
  for (std::vector<ibv_sge>& list : waiting_lists_) {
    if (opened.ok()) opened = PostToQp(list);
  }
  if (opened.ok()) {
    holding_ = true;
  } else {
    DestroyQp();
  }
  return opened;
}

absl::Status WorkQueues::CreateQp() {
  Dispatcher& dispatcher = ia_.dispatcher();
  const Evd::Feed& feed = config_.receive_evd();
  Evd* const solicited_evd = feed.mode() == CompletionMode::kSolicited ? feed.get() : nullptr;
  Srq* const srq = config_.srq();
  FAUX_ASSIGN_OR_RETURN(request_room_, dispatcher.lanes().Reserve(requests_.capacity()));
  if (srq != nullptr) {
    FAUX_ASSIGN_OR_RETURN(receive_room_, srq->Reserve(solicited_evd));
  } else {
    FAUX_ASSIGN_OR_RETURN(receive_room_,
                          dispatcher.lanes().Reserve(receives_.capacity(), solicited_evd));
  }
  dispatcher.NoteNewLane();

  subscription_.emplace(dispatcher, static_cast<Client&>(*this));
  inline_size_ = std::min(ia_.info().max_inline_data, kMaxInlineSize);
  const DAT_COUNT send_segments =
      std::max({config_.max_read_segments(), config_.max_write_segments(), 1});
  const DAT_COUNT receive_segments = srq != nullptr ? 0 : config_.attributes().max_recv_iov;
  const auto create = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return config_.pz()->domain().CreateQp({
        .tag = subscription_->tag(),
        .type = config_.is_datagram() ? IBV_QPT_UD : IBV_QPT_RC,
        .send_cq = request_room_->cq(),
        .receive_cq = receive_room_->cq(),
        .srq = srq != nullptr ? srq->queue() : nullptr,
        .capacity = {static_cast<uint32_t>(requests_.capacity()),
                     static_cast<uint32_t>(receives_.capacity()),
                     static_cast<uint32_t>(send_segments), static_cast<uint32_t>(receive_segments),
                     inline_size_},
    });
  };
  auto created = create();
  // Inline data is our own idea, and on some cards it costs the depth that the consumer asked for.
  if (ErrnoOf(created.status()) == EINVAL && std::exchange(inline_size_, 0) > 0) created = create();
  FAUX_ASSIGN_OR_RETURN(qp_, std::move(created));
  if (srq != nullptr) ia_.index().srq_users[qp_->number()] = this;
  return absl::OkStatus();
}

void WorkQueues::Abandon() {
  holding_ = false;
  DestroyQp();
}

void WorkQueues::Release() {
  holding_ = false;
  for (HeldEvent& held : std::exchange(held_, {})) {
    held.evd->Post(held.event, held.notifies, std::move(held.token));
  }
  CheckWatermarks(receives());
}

void WorkQueues::Close() {
  Release();
  if (qp_ != nullptr) {
    qp_->Stop();
    ia_.dispatcher().Drain();
  }
  DestroyQp();
  // Not every adapter flushes all that it was given, so the rest is flushed from our own records.
  while (!requests_.empty()) Complete(requests_.Pop(), IBV_WC_WR_FLUSH_ERR);
  while (!receives_.empty()) Flush(receives_.Pop());
  waiting_lists_.clear();
}

void WorkQueues::DestroyQp() {
  if (qp_ != nullptr) ia_.index().srq_users.erase(qp_->number());
  qp_.reset();
  receive_room_.reset();
  request_room_.reset();
  subscription_.reset();
  health_ = Health::kGood;
  needs_recovery_ = false;
  idle_watch_ = {};
}

void WorkQueues::ExpectIdle() { idle_watch_ = ia_.dispatcher().Watch(); }

DAT_RETURN WorkQueues::Post(Request&& request, ibv_send_wr& work, Segments& segments) {
  work.wr_id = subscription_->WorkId(kRequest);
  work.sg_list = segments.list().data();
  work.num_sge = static_cast<int>(segments.list().size());
  work.send_flags |= SendFlags(request);
  // A fenced request is never sent inline. The post would copy its data at once, before the RDMA
  // read that the fence waits for has written it.
  if (request.length > 0 && request.length <= inline_size_ && CarriesPayload(work.opcode) &&
      (work.send_flags & IBV_SEND_FENCE) == 0) {
    work.send_flags |= IBV_SEND_INLINE;
  }
  if (const absl::Status posted = qp_->PostSend(work); !posted.ok()) {
    return Refuse(posted, DAT_RESOURCE_TEP);
  }
  CountPost(request, counters_);
  requests_.Push(std::move(request));
  return kOk;
}

DAT_RETURN WorkQueues::PostBind(Request request, Window::Binding& binding) {
  const absl::StatusOr<uint32_t> key =
      qp_->PostBind(*request.window->get(),
                    {.wr_id = subscription_->WorkId(kRequest),
                     .send_flags = SendFlags(request),
                     .region = binding.lmr ? &binding.lmr->region() : nullptr,
                     .address = binding.lmr ? binding.range.virtual_address : 0,
                     .length = binding.range.segment_length,
                     .access = binding.lmr ? RemoteAccessFor(ia_, binding.privileges) : 0});
  if (!key.ok()) return Refuse(key.status(), DAT_RESOURCE_TEP);
  binding.key = *key;
  request.previous_lmr = request.window->Rebind(binding);
  requests_.Push(std::move(request));
  return kOk;
}

void WorkQueues::PostWithoutAdapter(Request request) {
  if (requests_.empty()) return Complete(request, IBV_WC_SUCCESS);
  request.is_local = true;
  requests_.Push(std::move(request));
}

DAT_RETURN WorkQueues::Post(const Receive& receive, Segments& segments) {
  if (qp_ == nullptr) {
    PostToWaitingList(segments.list());
  } else if (const absl::Status posted = PostToQp(segments.list()); !posted.ok()) {
    return Refuse(posted, DAT_RESOURCE_TEP);
  }
  receives_.Push(receive);
  ++counters_[DCNT_EP_POST_RECV];
  counters_[DCNT_EP_POST_RECV_DATA] += segments.length();
  CheckWatermarks(receives());
  return kOk;
}

absl::Status WorkQueues::PostToQp(std::span<ibv_sge> list) {
  return qp_->PostReceive({.wr_id = subscription_->WorkId(kReceive),
                           .sg_list = list.data(),
                           .num_sge = static_cast<int>(list.size())});
}

void WorkQueues::PostToWaitingList(std::span<ibv_sge> list) {
  waiting_lists_.emplace_back(list.begin(), list.end());
}

// Each queue completes in the order of its posts.
void WorkQueues::OnCompletion(const ibv_wc& completion, uint32_t direction) {
  if (direction == kRequest && !requests_.empty()) CompleteOldest(completion.status);
  if (direction == kReceive && !receives_.empty()) Complete(receives_.Pop(), completion, nullptr);
  if (completion.status == IBV_WC_SUCCESS) return;
  CountFailure(completion.status, ia_.counters());
  const bool flushed = completion.status == IBV_WC_WR_FLUSH_ERR;
  if (direction == kReceive || !config_.is_datagram()) {
    Worsen(flushed ? Health::kFlushing : Health::kFailed);
  } else if (!flushed) {
    needs_recovery_ = true;
    subscription_->RequestFollowUp();
  }
}

void WorkQueues::OnSharedReceive(const ibv_wc& completion, DAT_DTO_COOKIE cookie,
                                 std::shared_ptr<void> token) {
  Complete({cookie}, completion, std::move(token));
  if (completion.status == IBV_WC_SUCCESS) {
    // Messages arrive in order, so the endpoint never holds more than this one SRQ buffer.
    CheckWatermarks(1);
  } else {
    Worsen(completion.status == IBV_WC_WR_FLUSH_ERR ? Health::kFlushing : Health::kFailed);
  }
}

void WorkQueues::OnEvent(transport::Event& /*event*/) {
  ia_.counters().Count(DCNT_IA_ASYNC_QP_ERROR);
  health_ = Health::kFailed;
  on_change_();
}

void WorkQueues::OnFollowUp() {
  if (std::exchange(needs_recovery_, false) && !qp_->Recover().ok()) health_ = Health::kFailed;
  on_change_();
}

void WorkQueues::CompleteOldest(ibv_wc_status status) {
  do {
    Complete(requests_.front(), status);
    requests_.DropFront();
    if (status != IBV_WC_SUCCESS) status = IBV_WC_WR_FLUSH_ERR;
  } while (!requests_.empty() && requests_.front().is_local);
  if (idle_watch_ && requests_.empty()) subscription_->RequestFollowUp();
}

void WorkQueues::Complete(const Request& request, ibv_wc_status status) {
  const bool failed = status != IBV_WC_SUCCESS;
  // The adapter may have executed a bind before it flushed it, or not.
  if (failed && request.window != nullptr) request.window->Discard();
  if (dying_ || (!failed && (request.flags & DAT_COMPLETION_SUPPRESS_FLAG) != 0)) return;
  const bool notifies = failed || (request.flags & DAT_COMPLETION_UNSIGNALLED_FLAG) == 0;
  if (DAT_EVENT* event = Emit(config_.request_evd().get(), notifies, nullptr)) {
    DescribeRequest(*event, ep_.handle(), request, status);
  }
}

void WorkQueues::Complete(const Receive& receive, const ibv_wc& completion,
                          std::shared_ptr<void> token) {
  const bool failed = completion.status != IBV_WC_SUCCESS;
  if (!failed) CountArrival(config_.is_datagram(), completion, counters_);
  if (!failed && (completion.wc_flags & IBV_WC_WITH_INV) != 0) {
    const auto window = ia_.index().windows.find(completion.invalidated_rkey);
    if (window != ia_.index().windows.end()) window->second->Discard();
  }
  if (dying_ && token == nullptr) return;
  // A solicited message notifies through its CQ: see CompletionLanes.
  const bool quiet = config_.receive_evd().mode() == CompletionMode::kSolicited ||
                     (receive.flags & DAT_COMPLETION_UNSIGNALLED_FLAG) != 0;
  const bool notifies = failed || !quiet || holding_;
  if (DAT_EVENT* event = Emit(config_.receive_evd().get(), notifies, std::move(token))) {
    DescribeReceive(*event, ep_.handle(), config_.is_datagram(), receive.cookie, completion);
  }
}

DAT_EVENT* WorkQueues::Emit(Evd* evd, bool notifies, std::shared_ptr<void> token) {
  if (evd == nullptr) return nullptr;
  if (holding_) return Hold(*evd, notifies, std::move(token));
  return evd->PostBlank(notifies, std::move(token));
}

DAT_EVENT* WorkQueues::Hold(Evd& evd, bool notifies, std::shared_ptr<void> token) {
  return &held_.emplace_back(HeldEvent{&evd, {}, notifies, std::move(token)}).event;
}

void WorkQueues::Worsen(Health health) {
  if (health <= health_) return;
  health_ = health;
  subscription_->RequestFollowUp();
}

void WorkQueues::SetWatermarks(DAT_COUNT soft, DAT_COUNT hard) {
  soft_watermark_ = soft;
  hard_watermark_ = hard;
  const bool any_message_exceeds = config_.srq() != nullptr && (soft == 0 || hard == 0);
  watermark_watch_ = any_message_exceeds ? ia_.dispatcher().Watch() : Use<Usable>();
  CheckWatermarks(receives());
}

void WorkQueues::CheckWatermarks(DAT_COUNT held) {
  if (Exceeds(held, soft_watermark_)) {
    soft_watermark_ = DAT_WATERMARK_INFINITE;
    ia_.RaiseAsync(DAT_ASYNC_ERROR_EP_BROKEN, ep_.handle(), DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
  }
  if (Exceeds(held, hard_watermark_) && qp_ != nullptr) Worsen(Health::kFailed);
}

}  // namespace fauxband::provider
