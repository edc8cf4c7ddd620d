// One process's share of a fabric: its adapters and connection manager, and the way that their
// frames travel. Something else must call it to do its work: a ProgressThread or a Simulator.
// Not thread-safe.

#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "base/status.h"
#include "emu/cm/manager.h"
#include "emu/fabric/frame_queue.h"
#include "emu/fabric/peers.h"
#include "emu/fabric/queue_mapping.h"
#include "emu/fabric/traffic_pattern.h"
#include "emu/faults/faults.h"
#include "emu/faults/packet_filter.h"
#include "emu/hca/node.h"
#include "emu/profile/settings.h"
#include "emu/wire/host.h"
#include "emu/wire/timer.h"

namespace fauxband::emu {

class Fabric final : private Host, private Peers::Receiver {
 public:
  // Runs on the real clock, or on `*virtual_clock` if that is not null.
  static absl::StatusOr<std::unique_ptr<Fabric>> Create(const Settings& settings,
                                                        const Time* virtual_clock);

  Node& node() { return node_; }
  ConnectionManager& connections() { return connections_; }
  PacketFilter& filter() { return filter_; }
  Faults& faults() { return faults_; }
  Time Now() const override { return virtual_clock_ != nullptr ? *virtual_clock_ : MonotonicNow(); }

  // Lets the QPs send.
  void Transmit() {
    if (node_.has_scheduled_qps() || loopback_writer_.has_backlog() ||
        (peers_ != nullptr && peers_->needs_flush())) {
      TransmitNow();
    }
  }
  // Hands on the frames that this process has sent to itself so far. False if there were none.
  bool DeliverLocal();
  void ExpireTimers();
  // One round of everything: frames from anywhere, timers, and then what they caused to be sent.
  // False if no frame had arrived.
  bool Pump();
  // The same for a thread that calls again at once: a few frames, and timers only now and then.
  bool PollBatch();
  // The program is about to arm a CQ. Under `jitter`, what was held back lands just before that.
  void BeforeArm();

  bool has_local_frames() const {
    return !loopback_reader_.empty() || loopback_writer_.has_backlog();
  }
  Time NextDeadline();
  TrafficPattern& traffic() { return traffic_; }

  // Null unless the fabric is shared.
  Peers* peers() { return peers_.get(); }
  void ServePeers() { peers_->Serve(*this); }
  // In a forked child: closes what belongs to the parent, and tells nobody.
  void DropPeers() { peers_.reset(); }

 private:
  Fabric(const Settings& settings, const Time* virtual_clock, QueueMapping loopback,
         std::unique_ptr<Peers> peers);

  // Host
  Member member() const override { return member_; }
  bool is_shared() const override { return peers_ != nullptr; }
  std::byte* Reserve(const Header& header) override;
  void Commit(const Header& header) override;
  bool SendNow(Header header, std::span<const std::byte> payload) override;
  bool Multicast(const Frame& frame) override;
  void SetMulticastInterest(bool interested) override;
  bool ClaimPort(const Port& port) override;
  void ReleasePort(const Port& port) override;
  std::optional<Member> FindPortOwner(const Port& port) override;
  bool IsAddressOfThisMachine(const SocketAddress& address) override;
  absl::Status CheckMapped(const void* address, uint64_t length, bool writable) override;

  // Peers::Receiver
  void Receive(const Frame& frame) override;
  void OnMemberLost(Member member) override;
  std::string AnswerTo(Inquiry inquiry) override;

  void TransmitNow();
  bool PollStream();
  void Admit(const Frame& frame);
  void PassThroughFilter(const Frame& arrived);
  void DispatchManagement(const Frame& frame);
  void Dispatch(const Frame& frame);
  FrameWriter* WriterTo(Member member);
  void NoteSent(const Header& header, std::span<const std::byte> payload);

  const Time* const virtual_clock_;
  std::unique_ptr<Peers> peers_;
  const Member member_;

  QueueMapping loopback_;
  FrameWriter loopback_writer_;
  FrameReader loopback_reader_;
  // Where the frame between Reserve and Commit goes. With null it is built in `nowhere_`, since a
  // bad local key must fail even if nobody is there to receive.
  FrameWriter* reserved_ = nullptr;
  std::byte* reserved_payload_ = nullptr;
  std::array<std::byte, kMaxPayload> nowhere_;
  std::vector<Member> multicast_members_;
  TrafficPattern traffic_;
  unsigned polls_ = 0;
  Time next_poll_ = {};

  // For each port that this process holds, a bit for each device that it holds it on.
  std::map<std::pair<PortSpace, uint16_t>, uint32_t> ports_;

  TimerQueue timers_;
  Node node_;
  ConnectionManager connections_;
  PacketFilter filter_;
  Faults faults_;
};

}  // namespace fauxband::emu
