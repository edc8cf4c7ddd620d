// Packets from the wire, and what a frame needs that a packet does not say.

#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "base/guest_scope.h"
#include "emu/hca/queue_pair.h"
#include "emu/link/udp/control.h"
#include "emu/link/udp/socket_group.h"
#include "emu/link/udp/wire_link.h"
#include "emu/wire/mad.h"

namespace fauxband::emu {
namespace {

// A flood must not keep a thread from its timers, or from returning to the program.
constexpr int kBatchesPerDrain = 64;
constexpr int kForwardedPerServe = 256;
// The sender's window stays open if this much is acknowledged at a time.
constexpr size_t kBytesPerTransmit = 32 * 1024;
constexpr size_t kPacketsOfBacklog = 32;
// For this many packets after a write, a read or an atomic, another is expected.
constexpr int kOneSidedMemory = 64;

// A NAK on the wire has no room for its reason.
constexpr absl::string_view kNoReason =
    "the peer has refused it with a NAK; only that side knows why";

bool EndsConnection(Opcode opcode) {
  return opcode == Opcode::kInvalidRequestNak || opcode == Opcode::kAccessNak ||
         opcode == Opcode::kOperationNak;
}

}  // namespace

// A batch ends with a try that finds nothing. The first packet after a pause seldom has company,
// and someone is waiting for it.
bool WireLink::PollBatch() {
  return has_found_packets_ = Receive(has_found_packets_ ? ReceiveBatch::kSlots : 1);
}

bool WireLink::Drain() {
  int batches = 0;
  while (batches < kBatchesPerDrain && Receive(ReceiveBatch::kSlots)) {
    ++batches;
    if (incoming_.has_caught_up()) break;
  }
  return batches > 0;
}

bool WireLink::Receive(size_t most) {
  if (is_closed_) return false;
  const int socket = socket_.get();
  if (socket < 0) receiver_->OnDescriptorLost();
  size_t unanswered_bytes = 0;
  const auto answer = [&] {
    unanswered_bytes = 0;
    receiver_->TransmitScheduled();
    FlushTo(socket);
  };
  const size_t packets = incoming_.Receive(
      socket, most, [&](const SocketAddress& from, std::span<const std::byte> packet) {
        OnPacket(from, packet);
        unanswered_bytes += packet.size();
        if (unanswered_bytes >= kBytesPerTransmit) answer();
      });
  if (packets == 0) return false;
  answer();
  endpoint_.board().received.fetch_add(packets, std::memory_order_relaxed);
  if (packets >= kPacketsOfBacklog) LookForOverruns();
  UpdateWatch();
  return true;
}

void WireLink::LookForOverruns() {
  const GuestScope guest;
  const uint32_t overruns = OverrunsOf(socket_.get());
  if (overruns == overruns_ || !socket_.valid()) return;
  endpoint_.board().Count(WireBoard::Drop::kOverrun, overruns - std::exchange(overruns_, overruns));
  last_overrun_ = node_->Now();
}

// False if the socket has been closed, at either end.
bool WireLink::ReceiveForwarded() {
  const GuestScope guest;
  const int control = control_.get();
  for (int count = 0; count < kForwardedPerServe && !is_closed_; ++count) {
    ForwardedPacket head = {};
    const ssize_t size = recv(control, &head, sizeof head, 0);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (size != sizeof head || head.size > forwarded_.size() ||
        recv(control, forwarded_.data(), head.size, 0) != head.size) {
      return false;
    }
    // What was sent before it has come by the direct way. A probe above all must not overtake that.
    Drain();
    ++endpoint_.board().received;
    OnPacket(head.from, std::span(forwarded_).first(head.size));
  }
  return true;
}

void WireLink::OnPacket(const SocketAddress& from, std::span<const std::byte> packet) {
  std::optional<Frame> frame = endpoint_.Admit(from, packet);
  if (!frame.has_value()) return;
  frame->header.destination_port = kWirePort;
  frame->in_batch = true;
  if (frame->header.opcode == Opcode::kManagement) return DeliverMessage(from, *frame);
  if (frame->header.opcode == Opcode::kProbe) return DeliverProbe(from, *frame);
  if (!FindSender(from, *frame)) return;
  one_sided_memory_ =
      IsOneSided(frame->header) ? kOneSidedMemory : std::max(one_sided_memory_ - 1, 0);
  node_->observers().Tell(&Observer::OnFrameFromWire, *frame);
  if (EndsConnection(frame->header.opcode)) {
    frame->payload = std::as_bytes(std::span(kNoReason));
    frame->header.payload_size = kNoReason.size();
  }
  receiver_->Receive(*frame);
}

// False, and it is counted, if the packet is for no QP, or for one whose peer has another address.
bool WireLink::FindSender(const SocketAddress& from, Frame& frame) {
  Header& header = frame.header;
  const QueuePair* const qp = node_->FindAdapter(kWirePort)->qps().Find(header.destination_qp);
  if (qp == nullptr || qp->type() != header.service || qp->state() < IBV_QPS_RTR) {
    endpoint_.board().Count(WireBoard::Drop::kNoQp);
    return false;
  }
  header.source_port = kAnyRemotePort;
  if (qp->type() == IBV_QPT_UD) return true;
  if (!IsRemote(qp->peer_port()) || !AddressOf(qp->peer_port()).SameHost(from)) {
    endpoint_.board().Count(WireBoard::Drop::kWrongPeer);
    return false;
  }
  header.source_port = qp->peer_port();
  header.source_qp = qp->attributes().dest_qp_num;
  if (header.has(Header::kLast) && header.payload_size <= qp->mtu())
    header.mtu = qp->attributes().path_mtu;
  return true;
}

void WireLink::DeliverMessage(const SocketAddress& from, Frame frame) {
  const GuestScope guest;
  auto message = Load<Message>(frame.payload);
  // Only a request can be the first that we hear of an address.
  frame.header.source_port = message.kind == Message::Kind::kReq
                                 ? topology_.FindPort(GidOf(from))
                                 : topology_.FindKnownRemotePort(from);
  if (frame.header.source_port == kNoPort) return endpoint_.board().Count(WireBoard::Drop::kNoQp);
  frame.header.destination_qp = management_qp_;
  message.destination_id = SwitchCommId(management_qp_, message.destination_id);
  frame.payload = BytesOf(message);
  receiver_->Receive(frame);
}

// The gateway has promised the prober an echo.
void WireLink::DeliverProbe(const SocketAddress& from, Frame probe) {
  probe.header.source_port = topology_.FindKnownRemotePort(from);
  if (probe.header.source_port != kNoPort) return receiver_->Receive(probe);
  endpoint_.Queue(EchoOf(probe.header, "no QP of that process has a path to this address"), from);
}

}  // namespace fauxband::emu
