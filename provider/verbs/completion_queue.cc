#include "provider/verbs/completion_queue.h"

#include "provider/verbs/errors.h"

namespace fauxband::verbs {

int CompletionQueue::Poll(std::span<ibv_wc> completions) {
  const int count = ibv_poll_cq(get(), static_cast<int>(completions.size()), completions.data());
  if (count >= 0) return count;
  adapter_.events.FailDevice(adapter_.info.name, "a completion queue cannot be polled");
  return 0;
}

void CompletionQueue::Arm(bool solicited_only) {
  // On siw a solicited receive does not wake a CQ that is armed for solicited completions only. So
  // there we arm for all of them, and accept the extra wake-ups.
  constexpr uint32_t kSiwVendor = 0x626d74;
  if (adapter_.info.limits.vendor_id == kSiwVendor) solicited_only = false;
  if (ErrnoFrom([&] { return ibv_req_notify_cq(get(), solicited_only ? 1 : 0); }) != 0) {
    adapter_.events.FailDevice(adapter_.info.name, "a completion queue cannot be armed");
  }
}

absl::StatusOr<CompletionChannel> CompletionChannel::Open(Adapter& adapter) {
  FAUX_ASSIGN_OR_RETURN(UniqueCompChannel channel,
                        Create<UniqueCompChannel>("create a completion channel", [&] {
                          return ibv_create_comp_channel(adapter.context.get());
                        }));
  FAUX_RETURN_IF_ERROR(adapter.events.Watch(channel->fd));
  return CompletionChannel(adapter, std::move(channel));
}

absl::StatusOr<std::unique_ptr<CompletionQueue>> CompletionChannel::CreateCq(uint32_t capacity) {
  FAUX_ASSIGN_OR_RETURN(UniqueCq cq, Create<UniqueCq>("create a completion queue", [&] {
                          return ibv_create_cq(adapter_.context.get(), static_cast<int>(capacity),
                                               nullptr, channel_.get(), 0);
                        }));
  return std::make_unique<CompletionQueue>(adapter_, std::move(cq));
}

void CompletionChannel::Drain() const {
  ibv_cq* cq = nullptr;
  void* fired = nullptr;
  for (;;) {
    if (const int error =
            ErrnoFrom([&] { return ibv_get_cq_event(channel_.get(), &cq, &fired); })) {
      adapter_.events.DropIfDead(channel_->fd, error);
      return;
    }
    *static_cast<std::atomic<bool>*>(fired) = true;
    ibv_ack_cq_events(cq, 1);
  }
}

}  // namespace fauxband::verbs
