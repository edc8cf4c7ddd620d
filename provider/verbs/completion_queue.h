#pragma once

#include <atomic>
#include <memory>

#include "provider/transport/resources.h"
#include "provider/verbs/adapter.h"

namespace fauxband::verbs {

class CompletionQueue final : public transport::CompletionQueue {
 public:
  CompletionQueue(Adapter& adapter, UniqueCq cq) : adapter_(adapter), cq_(std::move(cq)) {
    cq_->cq_context = &fired_;
  }

  ibv_cq* get() const { return cq_.get(); }

  int Poll(std::span<ibv_wc> completions) override;
  void Arm(bool solicited_only) override;
  bool TakeNotification() override { return fired_ && fired_.exchange(false); }

 private:
  Adapter& adapter_;
  // Set by CompletionChannel::Drain, which may run until the CQ has been destroyed.
  std::atomic<bool> fired_ = false;
  UniqueCq cq_;
};

// Where all of a device's armed CQs fire.
class CompletionChannel {
 public:
  static absl::StatusOr<CompletionChannel> Open(Adapter& adapter);

  absl::StatusOr<std::unique_ptr<CompletionQueue>> CreateCq(uint32_t capacity);

  // Takes and acknowledges every notification. Safe beside any other call: libibverbs does not
  // free a CQ while one of its notifications is taken but not acknowledged.
  void Drain() const;

 private:
  CompletionChannel(Adapter& adapter, UniqueCompChannel channel)
      : adapter_(adapter), channel_(std::move(channel)) {}

  Adapter& adapter_;
  UniqueCompChannel channel_;
};

}  // namespace fauxband::verbs
