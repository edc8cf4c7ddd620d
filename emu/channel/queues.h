// The queues that channels can share. Copies of these objects are the same queue.

#pragma once

#include "emu/channel/device.h"
#include "emu/channel/memory.h"
#include "emu/hca/receive_queue.h"

namespace fauxband::emu {

// A completion queue. Taking from it is EOVERFLOW after an overrun.
class Completions {
 public:
  static absl::StatusOr<Completions> Create(const Device& device, int capacity);

  bool operator==(const Completions& other) const { return queue_ == other.queue_; }

  // These wait as WaitUntil does. One that fails takes nothing.
  absl::StatusOr<ibv_wc> Wait(std::optional<Time> timeout = std::nullopt) const;
  absl::StatusOr<std::vector<ibv_wc>> WaitFor(size_t count,
                                              std::optional<Time> timeout = std::nullopt) const;
  // Takes what is there. No virtual time passes.
  absl::StatusOr<std::vector<ibv_wc>> Poll() const;

  absl::Status Resize(int capacity) const;
  void Arm(bool solicited_only = false) const;
  // How often the queue has fired since the last call.
  int TakeNotifications() const;
  std::vector<ibv_event_type> TakeEvents() const { return events_.Take(device_); }

 private:
  friend class Channel;

  explicit Completions(Device device) : device_(std::move(device)) {}

  Device device_;
  EventLog events_;
  // Guarded by the emulator's lock.
  std::shared_ptr<int> notifications_ = std::make_shared<int>();
  std::shared_ptr<CompletionQueue> queue_;
};

// A shared receive queue.
class SharedReceives {
 public:
  static absl::StatusOr<SharedReceives> Create(const Device& device, uint32_t depth,
                                               uint32_t max_segments = 1);

  bool operator==(const SharedReceives& other) const { return queue_ == other.queue_; }

  absl::Status Post(Segments segments, uint64_t id = 0) const;
  // How many receives are posted and not yet taken.
  uint32_t size() const;
  ibv_srq_attr Query() const;
  absl::Status Resize(uint32_t depth) const { return Modify({.max_wr = depth}, IBV_SRQ_MAX_WR); }
  absl::Status ArmLimit(uint32_t limit) const {
    return Modify({.srq_limit = limit}, IBV_SRQ_LIMIT);
  }
  std::vector<ibv_event_type> TakeEvents() const { return events_.Take(device_); }

 private:
  friend class Channel;

  explicit SharedReceives(Device device) : device_(std::move(device)) {}

  absl::Status Modify(const ibv_srq_attr& attributes, int mask) const;

  Device device_;
  EventLog events_;
  std::shared_ptr<SharedReceiveQueue> queue_;
};

}  // namespace fauxband::emu
