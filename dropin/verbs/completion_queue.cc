#include "dropin/verbs/completion_queue.h"

#include "base/libc_hooks.h"

namespace fauxband::dropin {
namespace {

constexpr uint64_t kTimestamps =
    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;

absl::Status CheckAttributes(Context& owner, const ibv_cq_init_attr_ex& attributes) {
  if (std::cmp_greater_equal(attributes.comp_vector, owner.abi()->num_comp_vectors)) {
    return ErrnoError(EINVAL, "comp_vector is %d; the device has %d vectors",
                      static_cast<int>(attributes.comp_vector), owner.abi()->num_comp_vectors);
  }
  if ((attributes.wc_flags & ~(IBV_WC_STANDARD_FLAGS | kTimestamps)) != 0) {
    return Lacks("VLAN, flow tag or tag matching fields in completions");
  }
  if ((attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) != 0) return Lacks("parent domains");
  if ((attributes.comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0) {
    return ErrnoError(EINVAL, "comp_mask %#x has unknown bits", attributes.comp_mask);
  }
  if (attributes.comp_mask != 0 && (attributes.flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) != 0) {
    return Lacks("CQs that ignore overruns");
  }
  return absl::OkStatus();
}

[[gnu::flatten]] int PollCq(ibv_cq* cq, int num_entries, ibv_wc* wc) {
  return ReturnValue("ibv_poll_cq", -1, [&]() -> absl::StatusOr<int> {
    if (num_entries < 0) return ErrnoError(EINVAL, "num_entries is %d", num_entries);
    return Cq::From(cq).Poll(std::span(wc, num_entries), /*idle_if_empty=*/true);
  });
}

int ArmCq(ibv_cq* cq, int solicited_only) {
  const GuestScope guest;
  Cq::From(cq).Arm(solicited_only != 0);
  return 0;
}

}  // namespace

void CqEvent::Deliver() const {
  cq->unacknowledged().Add(cq->emulator().checker(), emu::HeldResource::kCompletionEvent);
}

absl::Status CompletionChannel::Init() {
  FAUX_RETURN_IF_ERROR(owner().adapter().Admit("ibv_create_comp_channel"));
  FAUX_ASSIGN_OR_RETURN(EventFd event_fd, EventFd::Create());
  fd = events_.emplace(std::move(event_fd)).fd();
  WatchSleeps(abi());
  return absl::OkStatus();
}

CompletionChannel::~CompletionChannel() {
  if (events_.has_value()) WatchSleeps(nullptr);
}

// Has libfauxband-check.so, if it is there, tell of a sleep on our descriptor. Null ends that.
void CompletionChannel::WatchSleeps(ibv_comp_channel* watched) {
  const int number = events_->fd();
  if (&fauxband_hooks == nullptr || number >= FAUXBAND_WATCHED_DESCRIPTORS) return;
  fauxband_hooks.before_sleep = [](void* channel) {
    const GuestScope guest;
    const auto check = [channel]() -> absl::Status {
      FAUX_ASSIGN_OR_RETURN(
          CompletionChannel * found,
          dropin::Find<CompletionChannel>(static_cast<ibv_comp_channel*>(channel)));
      // A background thread may watch a channel that another arms only when it has need to.
      if (found->caretaker_ == std::this_thread::get_id())
        found->BeforeSleep("poll, select or epoll");
      return absl::OkStatus();
    };
    Attempt(check).IgnoreError();
  };
  fauxband_hooks.channels[number].epoll = 0;
  fauxband_hooks.channels[number].channel = watched;
  if (number >= fauxband_hooks.end_of_channels) fauxband_hooks.end_of_channels = number + 1;
}

void CompletionChannel::BeforeSleep(const char* sleeper) {
  emu::Checker* checker = emulator().checker();
  if (checker == nullptr) return;
  const EmulatorLock lock(emulator());
  if (events_->empty()) checker->BeforeSleep(cqs_, sleeper);
}

absl::StatusOr<CqEvent> CompletionChannel::TakeEvent() {
  NoteCaretaker();
  if (emulator().checker() != nullptr && events_->blocks()) BeforeSleep("ibv_get_cq_event");
  return events_->Take(emulator());
}

Cq::Cq(Context& owner) : Object(kKind, owner), ibv_cq_ex{.context = owner.abi()} {
  AddPollingCalls();
}

Cq::~Cq() {
  if (!channel_) return;
  --channel_->refcnt;
  std::erase(channel_->cqs(), cq_.get());
}

absl::Status Cq::Init(const ibv_cq_init_attr_ex& attributes,
                      CompletionChannel* completion_channel) {
  timestamps_ = (attributes.wc_flags & kTimestamps) != 0;
  const auto on_completion = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (channel_ && !dying()) channel_->events().Push(this, {this});
  };
  const auto on_event = [this](ibv_event_type type) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    if (!dying()) owner().Queue({{{.cq = abi()}, type}, this});
  };
  FAUX_ASSIGN_OR_RETURN(cq_, emu::CompletionQueue::Create(
                                 owner().adapter(), {.capacity = static_cast<int>(attributes.cqe),
                                                     .on_completion = on_completion,
                                                     .on_event = on_event,
                                                     .timestamps = timestamps_}));
  IssueHandle(handle);
  channel_ = Use(completion_channel);
  if (channel_) {
    ++channel_->refcnt;
    channel_->NoteCaretaker();
    channel_->cqs().push_back(cq_.get());
  }
  channel = attributes.channel;
  cq_context = attributes.cq_context;
  cqe = cq_->capacity();
  return absl::OkStatus();
}

absl::StatusOr<int> Cq::Poll(std::span<ibv_wc> completions, bool idle_if_empty) {
  absl::StatusOr<int> count = emulator().Poll(*cq_, completions);
  if (!idle_if_empty || !count.ok() || *count > 0 || !emulator().Idle()) return count;
  // A peer may have finished and disconnected meanwhile. A program that is told "empty" now would
  // see the disconnect before the completions that came ahead of it.
  return emulator().Poll(*cq_, completions);
}

void Cq::Arm(bool solicited_only) const {
  if (channel != nullptr) static_cast<CompletionChannel*>(channel)->NoteCaretaker();
  emulator().Arm(*cq_, solicited_only);
}

absl::Status Cq::Resize(int capacity) {
  const EmulatorLock lock(emulator());
  FAUX_RETURN_IF_ERROR(cq_->Resize(capacity));
  cqe = cq_->capacity();
  return absl::OkStatus();
}

void Cq::DropQueuedEvents() {
  owner().DropEventsOf(*this);
  if (channel_) channel_->events().Extract(this);
}

void Cq::AddPollingCalls() {
  using C = ibv_cq_ex*;
  start_poll = [](C cq, ibv_poll_cq_attr* attributes) { return From(cq).StartPoll(attributes); };
  next_poll = [](C cq) { return Polled(cq).PollNext("ibv_next_poll", /*idle_if_empty=*/false); };
  end_poll = [](C cq) { Polled(cq).polling_.unlock(); };
  read_opcode = [](C cq) { return Polled(cq).current_.opcode; };
  read_vendor_err = [](C cq) { return Polled(cq).current_.vendor_err; };
  read_byte_len = [](C cq) { return Polled(cq).current_.byte_len; };
  read_imm_data = [](C cq) { return Polled(cq).current_.imm_data; };
  read_qp_num = [](C cq) { return Polled(cq).current_.qp_num; };
  read_src_qp = [](C cq) { return Polled(cq).current_.src_qp; };
  read_wc_flags = [](C cq) { return Polled(cq).current_.wc_flags; };
  read_slid = [](C cq) -> uint32_t { return Polled(cq).current_.slid; };
  read_sl = [](C cq) { return Polled(cq).current_.sl; };
  read_dlid_path_bits = [](C cq) { return Polled(cq).current_.dlid_path_bits; };
  read_completion_ts = [](C cq) -> uint64_t { return Polled(cq).current_time_.count(); };
  read_completion_wallclock_ns = [](C cq) {
    return static_cast<uint64_t>(
        From(cq).emulator().clock().ToWallClock(Polled(cq).current_time_).count());
  };
}

int Cq::StartPoll(const ibv_poll_cq_attr* attributes) {
  if (attributes != nullptr && attributes->comp_mask != 0) {
    return Refuse("ibv_start_poll", ErrnoError(EINVAL, "comp_mask must be 0"));
  }
  polling_.lock();
  const int error = PollNext("ibv_start_poll", /*idle_if_empty=*/true);
  if (error != 0) polling_.unlock();
  return error;
}

int Cq::PollNext(const char* call, bool idle_if_empty) {
  const absl::StatusOr<int> count = Poll(std::span(&current_, 1), idle_if_empty);
  if (!count.ok()) return Refuse(call, count.status());
  if (*count == 0) return ENOENT;
  wr_id = current_.wr_id;
  status = current_.status;
  if (timestamps_) {
    const EmulatorLock lock(emulator());
    current_time_ = cq_->last_polled_time();
  }
  return 0;
}

absl::StatusOr<Cq*> CreateCq(Context& owner, const ibv_cq_init_attr_ex& attributes) {
  FAUX_RETURN_IF_ERROR(CheckAttributes(owner, attributes));
  CompletionChannel* channel = nullptr;
  if (attributes.channel != nullptr) {
    FAUX_ASSIGN_OR_RETURN(channel, Find<CompletionChannel>(attributes.channel));
    FAUX_RETURN_IF_ERROR(CheckSameContext(owner, *channel));
  }
  return Create<Cq>(owner, attributes, channel);
}

void AddCqCalls(verbs_context& verbs) {
  verbs.context.ops.poll_cq = PollCq;
  verbs.context.ops.req_notify_cq = ArmCq;
  verbs.create_cq_ex = [](ibv_context* context, ibv_cq_init_attr_ex* attributes) {
    return ReturnPointer("ibv_create_cq_ex", [&]() -> absl::StatusOr<ibv_cq_ex*> {
      FAUX_ASSIGN_OR_RETURN(Context * owner, Find<Context>(context));
      FAUX_RETURN_IF_ERROR(CheckGiven(attributes, "cq_attr"));
      return CreateCq(*owner, *attributes);
    });
  };
}

extern "C" {

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_comp_channel*> {
    FAUX_ASSIGN_OR_RETURN(Context * owner, Find<Context>(context));
    return Create<CompletionChannel>(*owner);
  });
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return ReturnErrno(__func__, [&] { return Destroy<CompletionChannel>(channel); });
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  return ReturnPointer(__func__, [&]() -> absl::StatusOr<ibv_cq*> {
    FAUX_ASSIGN_OR_RETURN(Context * owner, Find<Context>(context));
    FAUX_ASSIGN_OR_RETURN(Cq * cq,
                          CreateCq(*owner, {.cqe = static_cast<uint32_t>(cqe),
                                            .cq_context = cq_context,
                                            .channel = channel,
                                            .comp_vector = static_cast<uint32_t>(comp_vector)}));
    return cq->abi();
  });
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
  return ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Cq * queue, Find<Cq>(cq));
    return queue->Resize(cqe);
  });
}

int ibv_destroy_cq(ibv_cq* cq) {
  return ReturnErrno(__func__, [&] { return Destroy<Cq>(cq); });
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  return ReturnMinusOne(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(CompletionChannel * found, Find<CompletionChannel>(channel));
    FAUX_RETURN_IF_ERROR(CheckGiven(cq, "cq"));
    FAUX_RETURN_IF_ERROR(CheckGiven(cq_context, "cq_context"));
    FAUX_ASSIGN_OR_RETURN(const CqEvent event, found->TakeEvent());
    *cq = event.cq->abi();
    *cq_context = event.cq->cq_context;
    return absl::OkStatus();
  });
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
  ReturnErrno(__func__, [&]() -> absl::Status {
    FAUX_ASSIGN_OR_RETURN(Cq * queue, Find<Cq>(cq, Dying::kFound));
    return queue->Acknowledge(nevents, emu::HeldResource::kCompletionEvent);
  });
}

}  // extern "C"

}  // namespace fauxband::dropin
