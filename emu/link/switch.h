#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "emu/faults/packet_filter.h"
#include "emu/hca/node.h"
#include "emu/link/frame_queue.h"
#include "emu/link/outbox.h"
#include "emu/link/peers.h"
#include "emu/link/queue_mapping.h"
#include "emu/link/traffic_pattern.h"
#include "emu/link/udp/wire_link.h"
#include "emu/topology/topology.h"
#include "emu/wire/link.h"

namespace fauxband::emu {

// Routes each frame, by its destination's host and QP number, to the process that has leased that
// number: through a loopback queue to this one, or through shared memory to another. A frame
// for a remote port goes on the wire. Something else must call it to move the frames on. Not
// thread-safe.
class Switch final : public Link {
 public:
  // With a `fabric` folder, joins it as a process of the one host in `hosts`, and the wire if
  // that host is on one. Otherwise a frame for a remote port is lost.
  static absl::StatusOr<std::unique_ptr<Switch>> Create(const Topology& topology, HostRange hosts,
                                                        const std::string& fabric,
                                                        const Clock& clock, TimerQueue& timers);

  ProcessNumber process() const { return process_; }
  // The node's observers are told of each frame that is sent, and its interceptor knows of outages.
  // While `filter` has a judge, frames for the wire go through the loopback queue, and so past it.
  void Attach(Node& node, const PacketFilter& filter);

  Reservation Reserve(Header& header, Sender& sender) override;
  void Commit(const Reservation& reservation, const Header& header) override;
  bool SendNow(Header header, std::span<const std::byte> payload) override;
  bool Multicast(const Frame& frame, Sender& sender) override;
  void SetMulticastInterest(bool interested) override;
  void SendAtDeath(PortId to, const Message& message) override;
  void SendNothingAtDeath(uint32_t source_id) override;
  bool CanProbe(const Header& probe) override;
  bool HasRoute(const Header& probe) override;
  bool is_shared() const override { return peers_ != nullptr; }
  bool LeaseQpNumbers(HostIndex host, uint32_t block) override;
  uint32_t ManagementQp(HostIndex host) const override;

  // Rings doorbells for what has been written, and sends what waits for the wire.
  void Flush() {
    if (peers_ != nullptr) peers_->Flush();
    if (wire_ != nullptr) wire_->Flush();
  }
  bool needs_flush() const {
    return (peers_ != nullptr && peers_->needs_flush()) ||
           (wire_ != nullptr && wire_->needs_flush());
  }
  // These three need a shared fabric, and are as in Peers.
  void SetAttention(Attention attention, Peers::Queues which);
  bool has_backlog() const {
    return peers_->has_backlog() || (wire_ != nullptr && wire_->has_backlog());
  }
  bool CheckLost() const { return peers_->CheckLost() || (wire_ != nullptr && wire_->CheckLost()); }

  // The frames that this process has sent to itself.
  FrameReader& loopback() { return loopback_reader_; }
  // Call this after reading them.
  void ResumeLoopback();
  bool has_local_frames() const {
    return is_loopback_in_use_ && (!loopback_reader_.empty() || loopback_outbox_.is_held_up());
  }

  TrafficPattern& traffic() { return traffic_; }
  // Null unless the fabric is shared.
  Peers* peers() const { return peers_.get(); }
  // Null unless this process has the port that is on the wire.
  WireLink* wire() const { return wire_.get(); }
  // In a forked child: closes what belongs to the parent, and tells nobody.
  void Disown();

 private:
  Switch(const Topology& topology, HostRange hosts, QueueMapping loopback);

  // Null if the frame has nowhere to go, or cannot get there.
  Outbox* OutboxFor(const Header& header);
  Outbox* UseLoopback() {
    is_loopback_in_use_ = true;
    return &loopback_outbox_;
  }
  bool GoesOnWire(const Header& header) const {
    return wire_ != nullptr && IsRemote(header.destination_port);
  }
  Reservation ReserveOffFabric(Header& header, Sender& sender);
  void CommitOffFabric(const Frame& frame);
  bool SendNowOffFabric(const Frame& frame);
  bool IsLostOnTheWay(const Header& header) const;
  bool IsCutOff(Header header, ProcessNumber number) const;
  bool IsForThisProcess(const Header& header, QpBlock block);
  void CountDrop(const Header& header) const;
  void NoteSent(const Header& header, std::span<const std::byte> payload) const;

  const Topology& topology_;
  const HostRange hosts_;
  Node* node_ = nullptr;
  const PacketFilter* filter_ = nullptr;

  ProcessNumber process_ = 1;
  // By host, from the first.
  std::vector<uint32_t> management_qps_;
  absl::flat_hash_set<QpBlock> own_blocks_;
  // The last block that was found to be another's. It spares most frames the search above.
  QpBlock foreign_block_ = kNoQpBlock;
  std::unique_ptr<Peers> peers_;
  std::unique_ptr<WireLink> wire_;

  // Every call asks for local frames, and this spares most of them the look.
  bool is_loopback_in_use_ = false;
  QueueMapping loopback_;
  // It is resumed after each read, and needs no doorbell.
  static constexpr bool kIsLoopbackPolled = true;
  Outbox loopback_outbox_{kIsLoopbackPolled};
  FrameReader loopback_reader_;
  // Where a frame for the wire is built. So is one with nowhere to go, since a bad local key must
  // fail all the same.
  std::array<std::byte, kMaxPayload> staging_;
  std::vector<ProcessNumber> multicast_members_;
  std::vector<Reservation> multicast_rooms_;
  TrafficPattern traffic_;
};

}  // namespace fauxband::emu
