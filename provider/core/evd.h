// An event dispatcher: a queue of events, with at most one waiter and one CNO.

#pragma once

#include <array>
#include <memory>

#include "absl/functional/function_ref.h"
#include "base/ring.h"
#include "provider/core/counters.h"
#include "provider/core/object.h"
#include "provider/core/waiter.h"

namespace fauxband::provider {

class Cno;

// Which of a stream's completions notify.
enum class CompletionMode : uint8_t { kThreshold, kUnsignalled, kSolicited };

// An EVD is in use, and cannot be freed, while another object posts events to it.
class Evd final : public Object {
 public:
  static constexpr auto kType = DAT_HANDLE_TYPE_EVD;
  static constexpr auto kHandleSubtype = DAT_INVALID_HANDLE1;

  // One direction of an endpoint that completes into an EVD, or into none.
  class Feed {
   public:
    Feed() = default;
    Feed(Evd* evd, CompletionMode mode);

    Evd* get() const { return evd_.get(); }
    Evd* operator->() const { return evd_.get(); }
    CompletionMode mode() const { return mode_; }

   private:
    Use<Evd> evd_;
    Use<Usable> mode_use_;
    CompletionMode mode_ = CompletionMode::kThreshold;
  };

  static DAT_RETURN Create(Ia& ia, DAT_COUNT length, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
                           DAT_EVD_HANDLE* result) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  Evd(Ia& ia, DAT_COUNT length, DAT_EVD_FLAGS flags);
  ~Evd() override;

  DAT_RETURN Free() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Query(DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* result) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Resize(DAT_COUNT length) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN ModifyCno(DAT_CNO_HANDLE handle) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Enable() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { return SetEnabled(true); }
  DAT_RETURN Disable() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) { return SetEnabled(false); }
  DAT_RETURN SetUnwaitable() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN ClearUnwaitable() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN PostSoftwareEvent(const DAT_EVENT* event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Dequeue(DAT_EVENT* event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event, DAT_COUNT* more)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  bool takes(unsigned streams) const { return (flags_ & streams) != 0; }
  int feeds_in(CompletionMode mode) const { return modes_[static_cast<int>(mode)].users(); }
  bool full() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return size() - extras_ >= length_;
  }
  EvdCounters& counters() { return counters_; }

  // Queues a blank event, which the caller fills in at once. Null if it did not fit, which has then
  // been reported (EVD-OVF-1). `token` is held for as long as the event is queued.
  DAT_EVENT* PostBlank(bool notifies, std::shared_ptr<void> token)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // The same for an event that is ready, and false if it did not fit.
  bool Post(const DAT_EVENT& event, bool notifies = true, std::shared_ptr<void> token = nullptr)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // If the async EVD overflows there is nowhere to report that, so it becomes unusable (EVD-OVF-2).
  void PostAsync(const DAT_EVENT& event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // For an event that most consumers never read. It takes up none of the EVD's length.
  void PostExtra(const DAT_EVENT& event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  // Wakes the waiter or triggers the CNO for what is queued.
  void Notify() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Discard(absl::FunctionRef<bool(const DAT_EVENT&)> unwanted)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

 private:
  struct Entry {
    Entry(DAT_EVD_HANDLE evd, std::shared_ptr<void> token);

    DAT_EVENT event;
    std::shared_ptr<void> token;
    bool is_extra = false;
  };

  DAT_COUNT size() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock) {
    return static_cast<DAT_COUNT>(queue_.size());
  }
  DAT_RETURN CheckReadable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN Block(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_COUNT& queued)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  DAT_RETURN SetEnabled(bool enabled) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void SetCno(Cno* cno) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void UpdateWatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);
  void Pop(DAT_EVENT& event) ABSL_EXCLUSIVE_LOCKS_REQUIRED(kProviderLock);

  const DAT_EVD_FLAGS flags_;
  DAT_COUNT length_ ABSL_GUARDED_BY(kProviderLock);
  // Has room for length_ + extras_.
  Ring<Entry> queue_ ABSL_GUARDED_BY(kProviderLock);
  DAT_COUNT extras_ ABSL_GUARDED_BY(kProviderLock) = 0;
  std::array<Usable, 3> modes_;

  bool enabled_ ABSL_GUARDED_BY(kProviderLock) = true;
  bool waitable_ ABSL_GUARDED_BY(kProviderLock) = true;
  bool dead_ ABSL_GUARDED_BY(kProviderLock) = false;
  Use<Cno> cno_ ABSL_GUARDED_BY(kProviderLock);
  // Held while a completion could trigger the CNO.
  Use<Usable> watch_ ABSL_GUARDED_BY(kProviderLock);

  const std::shared_ptr<transport::Notifier> notifier_;
  Waiter* waiter_ ABSL_GUARDED_BY(kProviderLock) = nullptr;
  DAT_COUNT threshold_ ABSL_GUARDED_BY(kProviderLock) = 0;
  EvdCounters counters_ = {};
};

DAT_EVENT AsyncEvent(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason);

}  // namespace fauxband::provider
