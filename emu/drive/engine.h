#pragma once

#include <functional>
#include <string>

#include "emu/cm/manager.h"
#include "emu/faults/faults.h"
#include "emu/faults/packet_filter.h"
#include "emu/hca/node.h"
#include "emu/link/switch.h"

namespace fauxband::emu {

// The steps of one process's work: moving frames from the link to the adapters and the connection
// manager, firing timers, and letting the QPs send. A Driver decides when to take them.
// Not thread-safe.
class Engine final : private Peers::Receiver {
 public:
  struct Parts {
    Switch& link;
    Node& node;
    ConnectionManager& connections;
    PacketFilter& filter;
    Faults& faults;
    // The answer to `fauxband status`.
    std::function<std::string()> describe;
  };

  explicit Engine(Parts parts);

  Switch& link() const { return link_; }
  Time Now() const { return node_.Now(); }

  // Lets the QPs send, and rings doorbells.
  void Transmit() {
    if (node_.has_scheduled_qps() || link_.needs_flush()) TransmitNow();
  }
  bool has_scheduled_qps() const { return node_.has_scheduled_qps(); }
  // Whether something waits for room in a queue to another process.
  bool is_held_up() const { return link_.peers() != nullptr && link_.peers()->is_held_up(); }
  // Hands on the frames that this process has sent to itself so far. False if there were none.
  bool DeliverLocal();
  void ExpireTimers();
  Time NextDeadline();
  void ServePeers();
  // The process is about to exit. What fault rules hold back is in the network by then.
  void ReleaseToWire();

  // One round of everything: frames from anywhere, timers, and then what they caused to be sent.
  // False if no frame had arrived.
  bool Pump();
  // The same for a thread that calls again at once: a few frames, and timers only now and then.
  bool PollBatch();
  // The program is about to arm a CQ. Under `jitter`, what was held back lands just before that.
  void BeforeArm();

  // Hands a frame that has passed the filter to the adapters, the connection manager or the wire.
  void Dispatch(const Frame& frame);

  // The program has closed one of our descriptors. The process leaves the fabric, and its devices
  // fail.
  void OnDescriptorLost() override;
  bool has_lost_descriptor() const { return has_lost_descriptor_; }

 private:
  // Peers::Receiver
  void Receive(const Frame& frame) override;
  void OnMemberLost(const Member& member) override;
  std::string AnswerTo(Greeting::Purpose inquiry) override;
  void TransmitScheduled() override { node_.Transmit(); }

  void TransmitNow();
  bool PollStream();
  void Admit(const Frame& frame);
  void AdmitMulticast(Frame frame);
  void Filter(const Frame& frame);
  void PassThroughFilter(Frame frame);
  void DispatchToWire(const Frame& frame);
  void DispatchManagement(const Frame& frame);

  Switch& link_;
  Node& node_;
  TimerQueue& timers_;
  ConnectionManager& connections_;
  PacketFilter& filter_;
  Faults& faults_;
  const std::function<std::string()> describe_;

  bool has_lost_descriptor_ = false;
  unsigned polls_ = 0;
  // While a stream is arriving, when to read the next batch. Zero for at once.
  Time next_poll_ = {};
};

}  // namespace fauxband::emu
