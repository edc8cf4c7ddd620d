#include "emu/channel/queues.h"

#include <array>

namespace fauxband::emu {

absl::StatusOr<Completions> Completions::Create(const Device& device, int capacity) {
  Completions made(device);
  const auto create = [&](ProtectionDomain& pd) {
    return CompletionQueue::Create(pd.adapter(),
                                   {.capacity = capacity,
                                    .on_completion = [count = made.notifications_] { ++*count; },
                                    .on_event = made.events_.Recorder()});
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): std::function frees the recorder.
  FAUX_ASSIGN_OR_RETURN(made.queue_, device.Make<CompletionQueue>(create));
  return made;
}

absl::StatusOr<ibv_wc> Completions::Wait(std::optional<Time> timeout) const {
  FAUX_ASSIGN_OR_RETURN(const std::vector<ibv_wc> taken, WaitFor(1, timeout));
  return taken.front();
}

absl::StatusOr<std::vector<ibv_wc>> Completions::WaitFor(size_t count,
                                                         std::optional<Time> timeout) const {
  std::vector<ibv_wc> taken;
  absl::Status polled;
  size_t present = 0;
  const auto take = [&] {
    present = queue_->size();
    if (present >= count) taken.resize(count);
    // An empty poll still tells of an overrun.
    polled = queue_->Poll(taken).status();
    return present >= count || !polled.ok();
  };
  const absl::Status waited = WaitUntil(
      device_.emulator(), [&] { return device_.Locked(take); }, timeout);
  if (!waited.ok()) {
    return absl::Status(waited.code(), absl::StrFormat("%d of %d completions have come: %s",
                                                       present, count, waited.message()));
  }
  FAUX_RETURN_IF_ERROR(polled);
  return taken;
}

absl::StatusOr<std::vector<ibv_wc>> Completions::Poll() const {
  std::vector<ibv_wc> taken;
  std::array<ibv_wc, 16> batch;
  for (;;) {
    FAUX_ASSIGN_OR_RETURN(const size_t count, device_.emulator().Poll(*queue_, batch));
    taken.insert(taken.end(), batch.begin(), batch.begin() + count);
    if (count < batch.size()) return taken;
  }
}

absl::Status Completions::Resize(int capacity) const {
  return device_.Locked([&] { return queue_->Resize(capacity); });
}

void Completions::Arm(bool solicited_only) const {
  device_.emulator().Arm(*queue_, solicited_only);
}

int Completions::TakeNotifications() const {
  return device_.Locked([this] { return std::exchange(*notifications_, 0); });
}

absl::StatusOr<SharedReceives> SharedReceives::Create(const Device& device, uint32_t depth,
                                                      uint32_t max_segments) {
  SharedReceives made(device);
  const auto create = [&](ProtectionDomain& pd) {
    return SharedReceiveQueue::Create(pd, {depth, max_segments, made.events_.Recorder()});
  };  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): std::function frees the recorder.
  FAUX_ASSIGN_OR_RETURN(made.queue_, device.Make<SharedReceiveQueue>(create));
  return made;
}

absl::Status SharedReceives::Post(Segments segments, uint64_t id) const {
  const ibv_recv_wr request = {
      .wr_id = id, .sg_list = segments.data(), .num_sge = static_cast<int>(segments.size())};
  return device_.Locked([&] { return queue_->Post(request); });
}

uint32_t SharedReceives::size() const {
  return device_.Locked([this] { return queue_->size(); });
}

ibv_srq_attr SharedReceives::Query() const {
  return device_.Locked([this] { return queue_->attributes(); });
}

absl::Status SharedReceives::Modify(const ibv_srq_attr& attributes, int mask) const {
  return device_.Locked([&] { return queue_->Modify(attributes, mask); });
}

}  // namespace fauxband::emu
