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
                           DAT_EVD_HANDLE* result);
  Evd(Ia& ia, DAT_COUNT length, DAT_EVD_FLAGS flags);
  ~Evd() override;

  DAT_RETURN Free();
  DAT_RETURN Query(DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* result) const;
  DAT_RETURN Resize(DAT_COUNT length);
  DAT_RETURN ModifyCno(DAT_CNO_HANDLE handle);
  DAT_RETURN Enable() { return SetEnabled(true); }
  DAT_RETURN Disable() { return SetEnabled(false); }
  DAT_RETURN SetUnwaitable();
  DAT_RETURN ClearUnwaitable();
  DAT_RETURN PostSoftwareEvent(const DAT_EVENT* event);
  DAT_RETURN Dequeue(DAT_EVENT* event);
  DAT_RETURN Wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event, DAT_COUNT* more);

  bool takes(unsigned streams) const { return (flags_ & streams) != 0; }
  int feeds_in(CompletionMode mode) const { return modes_[static_cast<int>(mode)].users(); }
  bool full() const { return size() - extras_ >= length_; }
  EvdCounters& counters() { return counters_; }

  // Queues a blank event, which the caller fills in at once. Null if it did not fit, which has then
  // been reported (EVD-OVF-1). `token` is held for as long as the event is queued.
  DAT_EVENT* PostBlank(bool notifies, std::shared_ptr<void> token);
  // The same for an event that is ready, and false if it did not fit.
  bool Post(const DAT_EVENT& event, bool notifies = true, std::shared_ptr<void> token = nullptr);
  // If the async EVD overflows there is nowhere to report that, so it becomes unusable (EVD-OVF-2).
  void PostAsync(const DAT_EVENT& event);
  // For an event that most consumers never read. It takes up none of the EVD's length.
  void PostExtra(const DAT_EVENT& event);
  // Wakes the waiter or triggers the CNO for what is queued.
  void Notify();
  void Discard(absl::FunctionRef<bool(const DAT_EVENT&)> unwanted);

 private:
  struct Entry {
    Entry(DAT_EVD_HANDLE evd, std::shared_ptr<void> token);

    DAT_EVENT event;
    std::shared_ptr<void> token;
    bool is_extra = false;
  };

  DAT_COUNT size() const { return static_cast<DAT_COUNT>(queue_.size()); }
  DAT_RETURN CheckReadable() const;
  DAT_RETURN Block(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_COUNT& queued);
  DAT_RETURN SetEnabled(bool enabled);
  void SetCno(Cno* cno);
  void UpdateWatch();
  void Pop(DAT_EVENT& event);

  const DAT_EVD_FLAGS flags_;
  DAT_COUNT length_;
  // Has room for length_ + extras_.
  Ring<Entry> queue_;
  DAT_COUNT extras_ = 0;
  std::array<Usable, 3> modes_;

  bool enabled_ = true;
  bool waitable_ = true;
  bool dead_ = false;
  Use<Cno> cno_;
  // Held while a completion could trigger the CNO.
  Use<Usable> watch_;

  const std::shared_ptr<transport::Notifier> notifier_;
  Waiter* waiter_ = nullptr;
  DAT_COUNT threshold_ = 0;
  EvdCounters counters_ = {};
};

DAT_EVENT AsyncEvent(DAT_EVENT_NUMBER number, DAT_HANDLE subject, DAT_COUNT reason);

}  // namespace fauxband::provider
