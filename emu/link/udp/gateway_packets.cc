// The packets that the kernel has not steered to a process.

#include <sys/socket.h>

#include <array>
#include <chrono>

#include "emu/link/membership.h"
#include "emu/link/udp/control.h"
#include "emu/link/udp/gateway.h"

namespace fauxband::emu {

void Gateway::OnPacket(const SocketAddress& from, std::span<const std::byte> packet) {
  const std::optional<Frame> frame = endpoint_.Admit(from, packet);
  const Process* const process = frame.has_value() ? FindProcess(from, *frame) : nullptr;
  const std::optional<UdpHeaders> untapped = std::exchange(untapped_, std::nullopt);
  if (process != nullptr) {
    Forward(*process, from, packet);
  } else {
    ++endpoint_.board().received;
    if (untapped.has_value()) hooks_.tap(*untapped, packet);
  }
  if (!frame.has_value()) return;
  if (frame->header.opcode == Opcode::kProbe) {
    return Send(process != nullptr
                    ? EchoOf(frame->header, "", Echo::kPending)
                    : EchoOf(frame->header, "no process at that address owns that QP number"),
                from);
  }
  if (process != nullptr) return;
  if (frame->header.opcode == Opcode::kManagement)
    return AnswerMessage(from, Load<Message>(frame->payload));
  endpoint_.board().Count(WireBoard::Drop::kNoQp);
}

const Gateway::Process* Gateway::FindProcess(const SocketAddress& from, const Frame& frame) {
  const auto in_block = [this](uint32_t block) {
    const std::optional<SocketGroup::Index> socket = sockets_.Find(block);
    return socket.has_value() ? by_socket_.at(*socket) : nullptr;
  };
  if (frame.header.opcode != Opcode::kManagement)
    return in_block(frame.header.destination_qp / kQpBlockSize);
  const auto message = Load<Message>(frame.payload);
  if (message.destination_id != 0) return in_block(message.destination_id >> kCommIdBits);

  // It is a request, or a REJ that takes one back.
  const ibv_gid requester = GidOf(from);
  const RequestKey key = {requester.global.subnet_prefix, requester.global.interface_id,
                          message.source_id};
  const auto known = requests_.find(key);
  if (known != requests_.end() && in_block(known->second) != nullptr)
    return in_block(known->second);
  const std::optional<uint32_t> block =
      message.kind == Message::Kind::kReq ? FindListenerBlock(message) : std::nullopt;
  if (!block.has_value()) return nullptr;
  if (requests_.insert_or_assign(key, *block).second) request_order_.push_back(key);
  for (; request_order_.size() > kRequestsRemembered; request_order_.pop_front())
    requests_.erase(request_order_.front());
  return in_block(*block);
}

std::optional<uint32_t> Gateway::FindListenerBlock(const Message& request) const {
  const PortClaim wanted = {HostOf(kWirePort), request.space, FamilyOf(request.destination),
                            request.destination.port(), kWirePort};
  for (const PortClaim& claim : {wanted, InOtherFamily(wanted)}) {
    if (const std::optional<PortHolder> holder = FindPortHolder(folder_.claims(), claim))
      return holder->management_qp / kQpBlockSize;
  }
  return std::nullopt;
}

// Nothing waits here for a process that is behind, so a flood takes no memory.
void Gateway::Forward(const Process& process, const SocketAddress& from,
                      std::span<const std::byte> packet) {
  ForwardedPacket head = {from, static_cast<uint32_t>(packet.size())};
  std::array<iovec, 2> parts = {
      {{&head, sizeof head}, {const_cast<std::byte*>(packet.data()), packet.size()}}};
  const msghdr message = {.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  if (sendmsg(process.control.get(), &message, MSG_NOSIGNAL) < 0 && errno == EAGAIN)
    endpoint_.board().Count(WireBoard::Drop::kOverrun);
}

void Gateway::AnswerMessage(const SocketAddress& from, const Message& message) {
  if (message.kind == Message::Kind::kDrep) teardowns_.Cancel(from, message.destination_id);
  if (const std::optional<Message> answer = AnswerForNoConnection(message))
    Send({MadHeader(kWirePort, kGsiQp, kAnyRemotePort, kGsiQp), BytesOf(*answer)}, from);
}

void Gateway::Send(const Frame& frame, const SocketAddress& to) {
  if (IsCut()) return;
  if (endpoint_.outgoing().is_half_full())
    endpoint_.outgoing().Send(sockets_.socket(SocketGroup::kGateway));
  endpoint_.Queue(frame, to);
}

// It reads files to find out, which a flood must not make it do for each packet.
bool Gateway::IsCut() {
  if (const Time now = MonotonicNow(); hooks_.is_cut && now >= next_look_at_outages_) {
    is_cut_ = hooks_.is_cut();
    next_look_at_outages_ = now + std::chrono::milliseconds(1);
  }
  return is_cut_;
}

}  // namespace fauxband::emu
