#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/guarded_fd.h"
#include "base/intrusive_list.h"
#include "base/status.h"
#include "emu/hca/node.h"
#include "emu/link/frame_queue.h"
#include "emu/link/peers.h"
#include "emu/link/udp/endpoint.h"
#include "emu/link/udp/teardowns.h"

namespace fauxband::emu {

// One process's way to the remote ports. It sends and receives through a UDP socket of its own,
// which it gets from the gateway. Not thread-safe.
class WireLink {
 public:
  // Waits for the gateway's answer.
  static absl::StatusOr<std::unique_ptr<WireLink>> Join(const Topology& topology,
                                                        const std::string& fabric,
                                                        const Membership& membership);

  // Before any other call.
  void set_node(Node& node);
  void set_receiver(Peers::Receiver& receiver) { receiver_ = &receiver; }

  // Whether any frame may be sent. If not, the sender is told when to try again.
  bool HasRoom(Link::Sender& sender);
  // Call Flush afterwards.
  void Send(const Frame& frame);
  void Flush() {
    if (has_backlog()) FlushTo(socket_.get());
  }
  bool needs_flush() const { return !endpoint_.outgoing().empty() && !is_blocked_; }
  bool has_backlog() const { return !endpoint_.outgoing().empty(); }

  // As in Link.
  void SendAtDeath(PortId to, Message message);
  void SendNothingAtDeath(uint32_t source_id);
  // The process has leased it.
  void AddQpBlock(uint32_t block);

  // These pass on packets that have arrived, and return false if there were none.
  bool PollBatch();
  bool Drain();
  // With less than kAll, a thread must keep calling PollBatch.
  void SetAttention(Attention attention);

  // Polls readable when there is something for Drain or Serve.
  int fd() const { return epoll_.number(); }
  void Serve();

  // Whether the program has closed one of its descriptors.
  bool CheckLost() const;
  // Nothing can be reached afterwards.
  void Close();

 private:
  WireLink(const Topology& topology, uint32_t management_qp, std::shared_ptr<WireBoard> board,
           UniqueFd control, UniqueFd socket, UniqueFd teardowns, UniqueFd epoll);

  // In wire_link_inbound.cc.
  // At most `most` datagrams.
  bool Receive(size_t most);
  void OnPacket(const SocketAddress& from, std::span<const std::byte> packet);
  void DeliverMessage(const SocketAddress& from, Frame frame);
  void DeliverProbe(const SocketAddress& from, Frame probe);
  bool FindSender(const SocketAddress& from, Frame& frame);
  bool ReceiveForwarded();
  void LookForOverruns();

  const SocketAddress& AddressOf(PortId port);
  void FlushTo(int socket);
  void TellOfBlocks();
  void UpdateWatch();
  void WakeSenders();
  void OnGatewayLost();

  const Topology& topology_;
  const uint32_t management_qp_;
  Node* node_ = nullptr;
  Peers::Receiver* receiver_ = nullptr;
  GuardedFd control_;
  GuardedFd socket_;
  GuardedFd epoll_;
  TeardownFile teardowns_;
  WireEndpoint endpoint_;
  ReceiveBatch incoming_;
  std::array<std::byte, kMaxPacketSize> forwarded_ = {};
  bool is_closed_ = false;

  // The socket is full, and `waiting_` wait for it.
  bool is_blocked_ = false;
  IntrusiveList<Link::Sender> waiting_;
  // Those that the gateway has yet to hear of.
  std::vector<uint32_t> new_blocks_;

  Attention attention_ = Attention::kAll;
  // The epoll events that the UDP socket is watched for.
  uint32_t watched_ = 0;
  int one_sided_memory_ = 0;
  // At the last poll.
  bool has_found_packets_ = false;

  uint32_t overruns_;
  Time last_overrun_ = Time::min();
  // Most packets are to or from the same port as the last.
  PortId last_port_ = kNoPort;
  SocketAddress last_address_;
};

}  // namespace fauxband::emu
