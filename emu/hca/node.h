#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/status.h"
#include "emu/hca/adapter.h"
#include "emu/hca/interceptor.h"
#include "emu/hca/observer.h"
#include "emu/profile/profile.h"
#include "emu/wire/frame.h"
#include "emu/wire/host.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

// The adapters of one process. It hands each arriving frame to its QP, and gives the QPs that have
// something to send their turn.
class Node {
 public:
  Node(Host& host, TimerQueue& timers, Profile profile, int devices,
       const std::string& name_prefix);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  std::deque<Adapter>& adapters() { return adapters_; }
  const Profile& profile() const { return profile_; }

  void Receive(const Frame& frame);
  // QPs that find their way blocked stay scheduled, and are tried again by the next call.
  void Transmit();
  bool has_scheduled_qps() const { return !scheduled_.empty(); }
  void OnMemberLost(Member member);

  Observers& observers() { return observers_; }
  // Null while there are no faults.
  Interceptor* interceptor() const { return interceptor_; }
  void set_interceptor(Interceptor* interceptor) { interceptor_ = interceptor; }
  // Every timeout of the adapters and the connection manager is multiplied by this.
  void set_time_scale(double scale) { time_scale_ = scale; }

  // For the adapter's own objects.
  Time Scaled(Time timeout) const {
    return std::max(std::chrono::duration_cast<Time>(timeout * time_scale_), Time(1));
  }
  Time DeadlineAfter(Time timeout) const { return host_.Now() + Scaled(timeout); }
  Host& host() const { return host_; }
  TimerQueue& timers() const { return timers_; }
  void Schedule(QueuePair& qp);
  void Unschedule(QueuePair& qp);
  absl::Status ChangeLockedMemory(uint64_t from_bytes, uint64_t to_bytes);
  void UpdateMulticastInterest();

 private:
  void ReceiveProbe(const Header& probe, QueuePair* qp);
  void ReceiveMulticast(const Frame& frame);
  std::string WhyNoQpAt(DeviceIndex device) const;

  Host& host_;
  TimerQueue& timers_;
  Profile profile_;
  Observers observers_;
  std::deque<Adapter> adapters_;
  // The same, and null for every other index that a frame can hold.
  std::array<Adapter*, kNoDevice + 1> by_index_ = {};
  std::vector<QueuePair*> scheduled_;
  uint64_t locked_bytes_ = 0;
  Interceptor* interceptor_ = nullptr;
  double time_scale_ = 1;
};

}  // namespace fauxband::emu
