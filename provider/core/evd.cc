#include "provider/core/evd.h"

#include <cassert>
#include <cstring>

#include "provider/core/cno.h"
#include "provider/core/ia.h"

namespace fauxband::provider {
namespace {

constexpr unsigned kAllStreams =
    unsigned{DAT_EVD_SOFTWARE_FLAG} | DAT_EVD_DEFAULT_FLAG | DAT_EVD_EXTENSION_BASE;
constexpr DAT_COUNT kMaxExtras = 65536;

void FillIn(DAT_EVENT& blank, DAT_EVENT event) {
  event.evd_handle = blank.evd_handle;
  blank = event;
}

}  // namespace

DAT_EVENT AsyncEvent(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason) {
  return {.event_number = number, .event_data = {.asynch_error_event_data = {subject, reason}}};
}

// Clears the fields one by one. For the whole structure gcc emits a string instruction, which is
// slow to start.
Evd::Entry::Entry(DAT_EVD_HANDLE evd, std::shared_ptr<void> token) : token(std::move(token)) {
  event.event_number = {};
  event.evd_handle = evd;
  std::memset(&event.event_data, 0, sizeof event.event_data);
  std::memset(&event.event_extension_data, 0, sizeof event.event_extension_data);
}

Evd::Feed::Feed(Evd* evd, CompletionMode mode)
    : evd_(evd),
      mode_use_(evd != nullptr ? &evd->modes_[static_cast<int>(mode)] : nullptr),
      mode_(mode) {}

DAT_RETURN Evd::Create(Ia& ia, DAT_COUNT length, DAT_CNO_HANDLE cno_handle, DAT_EVD_FLAGS flags,
                       DAT_EVD_HANDLE* result) {
  if (length <= 0) return BadArgument(DAT_INVALID_ARG2);
  Cno* cno = ia.Find<Cno>(cno_handle);
  if (cno == nullptr && cno_handle != nullptr) return BadHandle(DAT_INVALID_HANDLE_CNO);
  if (flags == 0 || (flags & ~kAllStreams) != 0) return BadArgument(DAT_INVALID_ARG4);
  if (result == nullptr) return BadArgument(DAT_INVALID_ARG5);
  if (length > ia.limits().max_evd_qlen || ia.CountOf(kType) >= ia.limits().max_evds) {
    return OutOf(DAT_RESOURCE_TEVD);
  }
  Evd& evd = ia.Make<Evd>(length, flags);
  evd.SetCno(cno);
  ia.counters().Count(DCNT_IA_EVD_CREATE);
  *result = evd.handle();
  return kOk;
}

Evd::Evd(Ia& ia, DAT_COUNT length, DAT_EVD_FLAGS flags)
    : Object(ia, kType),
      flags_(flags),
      length_(length),
      queue_(length),
      notifier_(ia.device().CreateNotifier()) {}

Evd::~Evd() {
  if (waiter_ != nullptr) waiter_->Wake(Waiter::Outcome::kAborted);
  if (Cno* cno = std::exchange(cno_, {}).get()) cno->Forget(*this);
}

DAT_RETURN Evd::Free() {
  if (in_use()) return BadState(DAT_INVALID_STATE_EVD_IN_USE);
  ia().counters().Count(DCNT_IA_EVD_FREE);
  ia().Destroy(*this);
  return kOk;
}

DAT_RETURN Evd::Query(DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* result) const {
  FAUX_RETURN_IF_REFUSED(CheckQuery(mask, DAT_EVD_FIELD_ALL, result));
  const int state = (enabled_ ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED) |
                    (waitable_ ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE);
  *result = {.ia_handle = ia().consumer_handle(),
             .evd_qlen = length_,
             .evd_state = static_cast<DAT_EVD_STATE>(state),
             .cno_handle = HandleOf(cno_.get()),
             .evd_flags = flags_};
  return kOk;
}

DAT_RETURN Evd::Resize(DAT_COUNT length) {
  if (length <= 0 || length > ia().limits().max_evd_qlen) return BadArgument(DAT_INVALID_ARG2);
  // Before shrinking, deliver the completions that have arrived, so that they count against the new
  // length. Before growing, do not: they could overflow the old one.
  if (length < length_) ia().dispatcher().Progress();
  if (length < size() - extras_) return BadState(DAT_NO_SUBTYPE);
  if (waiter_ != nullptr && length < threshold_) return BadState(DAT_INVALID_STATE_EVD_WAITER);
  queue_.Resize(length + extras_);
  length_ = length;
  return kOk;
}

DAT_RETURN Evd::ModifyCno(DAT_CNO_HANDLE handle) {
  Cno* cno = ia().Find<Cno>(handle);
  if (cno == nullptr && handle != nullptr) return BadHandle(DAT_INVALID_HANDLE_CNO);
  ia().dispatcher().Progress();
  SetCno(cno);
  return kOk;
}

void Evd::SetCno(Cno* cno) {
  cno_ = Use(cno);
  UpdateWatch();
}

DAT_RETURN Evd::SetEnabled(bool enabled) {
  // Completions that have already arrived are delivered under the old setting.
  ia().dispatcher().Progress();
  enabled_ = enabled;
  UpdateWatch();
  return kOk;
}

void Evd::UpdateWatch() { watch_ = cno_ && enabled_ ? ia().dispatcher().Watch() : Use<Usable>(); }

DAT_RETURN Evd::SetUnwaitable() {
  waitable_ = false;
  if (waiter_ != nullptr) waiter_->Wake(Waiter::Outcome::kUnwaitable);
  return kOk;
}

DAT_RETURN Evd::ClearUnwaitable() {
  waitable_ = true;
  return kOk;
}

DAT_RETURN Evd::PostSoftwareEvent(const DAT_EVENT* event) {
  if (!takes(DAT_EVD_SOFTWARE_FLAG)) return BadArgument(DAT_INVALID_ARG1);
  if (event == nullptr || event->event_number != DAT_SOFTWARE_EVENT) {
    return BadArgument(DAT_INVALID_ARG2);
  }
  if (full()) return Error(DAT_QUEUE_FULL);
  Post({.event_number = DAT_SOFTWARE_EVENT,
        .event_data = {.software_event_data = event->event_data.software_event_data}});
  return kOk;
}

DAT_RETURN Evd::CheckReadable() const {
  if (dead_) return BadState(DAT_INVALID_STATE_EVD_ASYNC);
  return waiter_ != nullptr ? BadState(DAT_INVALID_STATE_EVD_WAITER) : kOk;
}

DAT_RETURN Evd::Dequeue(DAT_EVENT* event) {
  if (event == nullptr) return BadArgument(DAT_INVALID_ARG2);
  FAUX_RETURN_IF_REFUSED(CheckReadable());
  ++counters_[DCNT_EVD_DEQUEUE];
  if (queue_.empty()) {
    ia().dispatcher().Progress();
    ++counters_[DCNT_EVD_DEQUEUE_POLL];
    if (!queue_.empty()) ++counters_[DCNT_EVD_DEQUEUE_POLL_FOUND];
  }
  if (!queue_.empty()) {
    ++counters_[DCNT_EVD_DEQUEUE_FOUND];
    Pop(*event);
    return kOk;
  }
  ++counters_[DCNT_EVD_DEQUEUE_NOT_FOUND];
  ia().LetOthersRun();
  // EVD-DEQ-1: programs that poll for completions compare this with the bare type.
  return takes(DAT_EVD_DTO_FLAG) ? DAT_RETURN{DAT_QUEUE_EMPTY} : Error(DAT_QUEUE_EMPTY);
}

DAT_RETURN Evd::Wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event, DAT_COUNT* more) {
  if (threshold < 1 || threshold > length_) return BadArgument(DAT_INVALID_ARG3);
  if (event == nullptr) return BadArgument(DAT_INVALID_ARG4);
  if (more == nullptr) return BadArgument(DAT_INVALID_ARG5);
  FAUX_RETURN_IF_REFUSED(CheckReadable());
  if (!waitable_) return BadState(DAT_INVALID_STATE_EVD_UNWAITABLE);
  if (threshold > 1 && feeds_in(CompletionMode::kUnsignalled) > 0) {
    return BadState(DAT_INVALID_STATE_EVD_CONFIG_NOTIFY);
  }
  if (threshold > 1 && feeds_in(CompletionMode::kSolicited) > 0) {
    return BadState(DAT_INVALID_STATE_EVD_CONFIG_SOLICITED);
  }
  ++counters_[DCNT_EVD_WAIT];
  if (size() < threshold) ia().dispatcher().Progress();
  FAUX_RETURN_IF_REFUSED(CheckReadable());
  if (size() < threshold) FAUX_RETURN_IF_REFUSED(Block(timeout, threshold, *more));
  Pop(*event);
  *more = size();
  return kOk;
}

// Succeeds with at least one event queued. After a failure this EVD may be gone.
DAT_RETURN Evd::Block(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_COUNT& queued) {
  ++counters_[DCNT_EVD_WAIT_BLOCKED];
  Waiter waiter(notifier_);
  const Time deadline = ia().dispatcher().DeadlineAfter(timeout);
  assert(waiter_ == nullptr);
  waiter_ = &waiter;
  threshold_ = threshold;
  Waiter::Outcome outcome = Waiter::Outcome::kWaiting;
  // The events that woke the waiter may be removed before it gets the lock. It then waits again.
  do {
    outcome = waiter.Wait(ia(), deadline);
  } while (outcome == Waiter::Outcome::kReady && !dead_ && size() < threshold);
  if (outcome == Waiter::Outcome::kAborted) return Error(DAT_ABORT);
  waiter_ = nullptr;
  queued = size();
  switch (outcome) {
    case Waiter::Outcome::kReady:
      ++counters_[DCNT_EVD_WAIT_NOTIFY];
      return CheckReadable();
    case Waiter::Outcome::kUnwaitable:
      return BadState(DAT_INVALID_STATE_EVD_UNWAITABLE);
    case Waiter::Outcome::kTimedOut:
      return Error(DAT_TIMEOUT_EXPIRED);
    case Waiter::Outcome::kInterrupted:
      return Error(DAT_INTERRUPTED_CALL, DAT_SUB_INTERRUPTED);
    default:
      return Error(DAT_ABORT);
  }
}

DAT_EVENT* Evd::PostBlank(bool notifies, std::shared_ptr<void> token) {
  if (full()) {
    ia().RaiseAsync(DAT_ASYNC_ERROR_EVD_OVERFLOW, handle(), DAT_EVD_OVERFLOW_ERROR);
    return nullptr;
  }
  Entry& entry = queue_.Emplace(handle(), std::move(token));
  if (notifies) Notify();
  return &entry.event;
}

bool Evd::Post(const DAT_EVENT& event, bool notifies, std::shared_ptr<void> token) {
  DAT_EVENT* blank = PostBlank(notifies, std::move(token));
  if (blank != nullptr) FillIn(*blank, event);
  return blank != nullptr;
}

void Evd::PostAsync(const DAT_EVENT& event) {
  if (!full()) {
    Post(event);
    return;
  }
  dead_ = true;
  if (waiter_ != nullptr) waiter_->Wake(Waiter::Outcome::kReady);
}

void Evd::PostExtra(const DAT_EVENT& event) {
  if (extras_ == kMaxExtras) return;
  // Counted only after the resize, which may run out of memory.
  const DAT_COUNT extras = extras_ + 1;
  if (std::cmp_less(queue_.capacity(), length_ + extras)) queue_.Resize(length_ + 2 * extras);
  extras_ = extras;
  Entry& entry = queue_.Emplace(handle(), nullptr);
  entry.is_extra = true;
  FillIn(entry.event, event);
  Notify();
}

void Evd::Notify() {
  if (queue_.empty()) return;
  if (waiter_ == nullptr) {
    if (cno_ && enabled_) cno_->Trigger(*this);
  } else if (waiter_->is_waiting() && size() >= threshold_) {
    waiter_->Wake(Waiter::Outcome::kReady);
  }
}

void Evd::Discard(absl::FunctionRef<bool(const DAT_EVENT&)> unwanted) {
  DAT_COUNT erased_extras = 0;
  queue_.EraseIf([&](const Entry& entry) {
    if (!unwanted(entry.event)) return false;
    if (entry.is_extra) ++erased_extras;
    return true;
  });
  extras_ -= erased_extras;
}

void Evd::Pop(DAT_EVENT& event) {
  event = queue_.front().event;
  if (queue_.front().is_extra) --extras_;
  queue_.DropFront();
  assert(extras_ >= 0 && extras_ <= size());
}

}  // namespace fauxband::provider
