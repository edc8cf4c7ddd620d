#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/ring.h"
#include "base/status.h"
#include "base/time.h"
#include "base/use.h"
#include "emu/hca/locked_memory.h"
#include "emu/hca/quota.h"

namespace fauxband::emu {

class Adapter;

// Receives an object's asynchronous events. Like every callback of the adapter it runs in the
// middle of the adapter's work, so it must only take note, and call nothing of the adapter's.
using EventHandler = std::function<void(ibv_event_type)>;

struct Completion {
  ibv_wc wc;
  // QP-6: polling this completion takes `slots` off its work queue's count of held slots.
  uint32_t* held_slots = nullptr;
  uint32_t slots = 0;
  Time added = {};
};

// In use while a QP completes into it.
class CompletionQueue : public Usable {
 public:
  struct Spec {
    int capacity;
    // Called when the CQ is armed and a completion arrives.
    std::function<void()> on_completion;
    EventHandler on_event;
    // Whether to note when each completion is added.
    bool timestamps = false;
  };

  static absl::StatusOr<std::unique_ptr<CompletionQueue>> Create(Adapter& adapter, Spec spec);

  Adapter& adapter() const { return adapter_; }
  int capacity() const { return static_cast<int>(entries_.capacity()); }
  int size() const { return static_cast<int>(entries_.size()); }

  bool has_overrun() const { return overrun_; }
  bool is_armed() const { return armed_ != Armed::kNo; }
  bool is_armed_for_any() const { return armed_ == Armed::kForAny; }

  // Fills a front part of `completions` and returns its size. EOVERFLOW after an overrun.
  absl::StatusOr<int> Poll(std::span<ibv_wc> completions);
  // With `timestamps`: when the completion that Poll took last was added.
  Time last_polled_time() const { return last_polled_time_; }
  void Arm(bool solicited_only);
  absl::Status Resize(int capacity);

  // For QPs, which fill in Next() and then Add it. False if the CQ is, or now becomes, overrun.
  Completion& Next() { return entries_.full() ? lost_ : *new (entries_.Next()) Completion; }
  [[nodiscard]] bool Add(bool solicited);
  void Overrun();
  void Purge(uint32_t qp_number);

 private:
  enum class Armed : uint8_t { kNo, kForSolicited, kForAny };

  CompletionQueue(Adapter& adapter, Spec spec, Quota::Share quota);

  Adapter& adapter_;
  Quota::Share quota_;
  LockedMemory locked_{adapter_};
  std::function<void()> on_completion_;
  EventHandler on_event_;
  Ring<Completion> entries_;
  Completion lost_;
  bool timestamps_;
  Time last_polled_time_ = {};
  Armed armed_ = Armed::kNo;
  bool overrun_ = false;
};

// CQ-3: a failed completion, with every field that hardware leaves undefined poisoned.
ibv_wc FailedCompletion(uint64_t wr_id, ibv_wc_status status, uint32_t qp_number);

}  // namespace fauxband::emu
