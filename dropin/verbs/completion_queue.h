#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "base/use.h"
#include "dropin/verbs/context.h"
#include "emu/hca/completion_queue.h"

namespace fauxband::dropin {

class Cq;

struct CqEvent {
  void Deliver() const;

  Cq* cq;
};

// In use while a CQ reports to it.
class CompletionChannel final : public Object, public Usable, public ibv_comp_channel {
 public:
  static constexpr Kind kKind = Kind::kChannel;

  explicit CompletionChannel(Context& owner)
      : Object(kKind, owner), ibv_comp_channel{.context = owner.abi()} {}
  ~CompletionChannel() override;
  absl::Status Init() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  ibv_comp_channel* abi() { return this; }
  EventQueue<CqEvent>& events() { return *events_; }
  // Those that report to it.
  std::vector<const emu::CompletionQueue*>& cqs() ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return cqs_;
  }

  // The calling thread has made or armed one of its CQs, or taken an event.
  void NoteCaretaker() { caretaker_ = std::this_thread::get_id(); }

  absl::StatusOr<CqEvent> TakeEvent() ABSL_LOCKS_EXCLUDED(kEmulatorLock);

 private:
  absl::Status CheckUnused() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return emu::CheckUnused(*this, "completion channel");
  }

  void WatchSleeps(ibv_comp_channel* watched);
  void BeforeSleep(const char* sleeper) ABSL_LOCKS_EXCLUDED(kEmulatorLock);

  std::optional<EventQueue<CqEvent>> events_;
  std::atomic<std::thread::id> caretaker_;
  std::vector<const emu::CompletionQueue*> cqs_ ABSL_GUARDED_BY(kEmulatorLock);
};

// Every CQ is an extended one, whose first fields are those of an ibv_cq.
class Cq final : public Object, public ibv_cq_ex {
 public:
  static constexpr Kind kKind = Kind::kCq;

  // Unchecked, for the data path.
  static Cq& From(ibv_cq_ex* cq) { return *static_cast<Cq*>(cq); }
  static Cq& From(ibv_cq* cq) { return From(reinterpret_cast<ibv_cq_ex*>(cq)); }

  explicit Cq(Context& owner);
  ~Cq() override;
  absl::Status Init(const ibv_cq_init_attr_ex& attributes, CompletionChannel* completion_channel)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);

  ibv_cq* abi() { return ibv_cq_ex_to_cq(this); }
  emu::CompletionQueue& emulated() const { return *cq_; }

  absl::StatusOr<int> Poll(std::span<ibv_wc> completions, bool idle_if_empty)
      ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  absl::Status Resize(int capacity) ABSL_LOCKS_EXCLUDED(kEmulatorLock);
  void Arm(bool solicited_only) const ABSL_LOCKS_EXCLUDED(kEmulatorLock);

 private:
  absl::Status CheckUnused() const override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock) {
    return emu::CheckUnused(*cq_, "CQ");
  }
  void DropQueuedEvents() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(kEmulatorLock);
  // For the calls that the program makes between ibv_start_poll and ibv_end_poll.
  static Cq& Polled(ibv_cq_ex* cq) ABSL_ASSERT_EXCLUSIVE_LOCK(Polled(cq).polling_) {
    return From(cq);
  }
  void AddPollingCalls();
  int StartPoll(const ibv_poll_cq_attr* attributes) ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(0, polling_);
  int PollNext(const char* call, bool idle_if_empty) ABSL_EXCLUSIVE_LOCKS_REQUIRED(polling_);

  Use<CompletionChannel> channel_ ABSL_GUARDED_BY(kEmulatorLock);
  std::unique_ptr<emu::CompletionQueue> cq_;
  bool timestamps_ = false;

  // Held from ibv_start_poll to ibv_end_poll.
  Mutex polling_ ABSL_ACQUIRED_BEFORE(kEmulatorLock);
  ibv_wc current_ ABSL_GUARDED_BY(polling_) = {};
  Time current_time_ ABSL_GUARDED_BY(polling_) = {};
};

absl::StatusOr<Cq*> CreateCq(Context& owner, const ibv_cq_init_attr_ex& attributes);

}  // namespace fauxband::dropin
