// Joining the wire, sending, and waiting.

#include "emu/link/udp/wire_link.h"

#include <sys/epoll.h>
#include <sys/mman.h>

#include <chrono>
#include <utility>

#include "base/guest_scope.h"
#include "base/os.h"
#include "emu/link/hello.h"
#include "emu/link/udp/control.h"
#include "emu/link/udp/socket_group.h"
#include "emu/wire/mad.h"

namespace fauxband::emu {
namespace {

constexpr Time kPatienceWithGateway = std::chrono::minutes(1);
// A prober that has lost packets to an overrun has spent its retries by then.
constexpr Time kOverrunMemory = std::chrono::seconds(1);

absl::StatusOr<UniqueFd> AskForSocket(int control, const Member& self, int teardowns) {
  FAUX_RETURN_IF_ERROR(SendHello(control, {Greeting::Purpose::kLink, self}, teardowns));
  std::array<pollfd, 1> answered = {{{.fd = control, .events = POLLIN}}};
  const Time deadline = MonotonicNow() + kPatienceWithGateway;
  if (TEMP_FAILURE_RETRY(PollUntil(answered, deadline)) != 1)
    return ErrnoError(ETIMEDOUT,
                      "its gateway does not answer; is it stopped, or out of descriptors?");
  FAUX_ASSIGN_OR_RETURN(Hello welcome, PeekAtHello(control, geteuid()));
  DropHello(control);
  return std::move(welcome.file);
}

bool SetWatch(const GuardedFd& epoll, int operation, const GuardedFd& watched, uint32_t events) {
  const GuestScope guest;
  epoll_event event = {.events = events};
  return epoll_ctl(epoll.get(), operation, watched.get(), &event) == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<WireLink>> WireLink::Join(const Topology& topology,
                                                         const std::string& fabric,
                                                         const Membership& membership) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd control, ConnectTo(membership.folder().SocketOf(kGatewayNumber)));
  FAUX_ASSIGN_OR_RETURN(std::shared_ptr<WireBoard> board, WireBoard::Open(fabric));
  if (board->subnet.ToString() != topology.wire()->subnet.ToString())
    return ErrnoError(EINVAL, "its run is on %s", board->subnet.ToString());
  UniqueFd teardowns(memfd_create("fauxband-teardowns", MFD_CLOEXEC));
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!teardowns.valid() || !epoll.valid()) return LastSystemError("cannot open a file");
  FAUX_ASSIGN_OR_RETURN(UniqueFd socket,
                        AskForSocket(control.get(), membership.self(), teardowns.get()));
  std::unique_ptr<WireLink> self(
      new WireLink(topology, membership.self().management_qp, std::move(board), std::move(control),
                   std::move(socket), std::move(teardowns), std::move(epoll)));
  self->watched_ = EPOLLIN;
  if (SetWatch(self->epoll_, EPOLL_CTL_ADD, self->control_, EPOLLIN) &&
      SetWatch(self->epoll_, EPOLL_CTL_ADD, self->socket_, EPOLLIN)) {
    return self;
  }
  return ErrnoError(ENOMEM, "cannot watch its sockets");
}

WireLink::WireLink(const Topology& topology, uint32_t management_qp,
                   std::shared_ptr<WireBoard> board, UniqueFd control, UniqueFd socket,
                   UniqueFd teardowns, UniqueFd epoll)
    : topology_(topology),
      management_qp_(management_qp),
      control_(GuardedFd::Hide(std::move(control))),
      socket_(GuardedFd::Hide(std::move(socket))),
      epoll_(GuardedFd::Hide(std::move(epoll))),
      teardowns_(std::move(teardowns)),
      endpoint_(*topology.wire(), std::move(board)),
      overruns_(OverrunsOf(socket_.get())) {}

void WireLink::set_node(Node& node) {
  node_ = &node;
  endpoint_.set_tap([&node](const UdpHeaders& headers, std::span<const std::byte> packet) {
    node.observers().Tell(&Observer::OnWirePacket, headers, packet);
  });
}

const SocketAddress& WireLink::AddressOf(PortId port) {
  if (std::exchange(last_port_, port) != port) last_address_ = topology_.AddressOf(port);
  return last_address_;
}

bool WireLink::HasRoom(Link::Sender& sender) {
  if (endpoint_.outgoing().is_half_full()) Flush();
  if (!endpoint_.outgoing().is_half_full()) return true;
  sender.Unlink();
  waiting_.PushBack(sender);
  return false;
}

void WireLink::Send(const Frame& frame) {
  if (is_closed_) return;
  if (endpoint_.outgoing().is_half_full()) Flush();
  const SocketAddress& to = AddressOf(frame.header.destination_port);
  if (frame.header.opcode == Opcode::kProbeEcho) {
    LookForOverruns();
    Frame echo = frame;
    if (last_overrun_ > node_->Now() - kOverrunMemory)
      echo.header.key = static_cast<uint32_t>(Echo::kOverrun);
    return endpoint_.Queue(echo, to);
  }
  endpoint_.Queue(frame, to);
  // The run may end now, and leave no kernel to answer the repeat of a DREQ whose DREP is lost.
  if (frame.header.opcode == Opcode::kManagement &&
      Load<Message>(frame.payload).kind == Message::Kind::kDrep)
    endpoint_.Queue(frame, to);
}

void WireLink::FlushTo(int socket) {
  if (endpoint_.outgoing().empty()) return;
  is_blocked_ = !endpoint_.outgoing().Send(socket);
  UpdateWatch();
}

void WireLink::SendAtDeath(PortId to, Message message) {
  message.source_id = SwitchCommId(management_qp_, message.source_id);
  teardowns_.Set({AddressOf(to), message});
}

void WireLink::SendNothingAtDeath(uint32_t source_id) {
  teardowns_.Erase(SwitchCommId(management_qp_, source_id));
}

void WireLink::AddQpBlock(uint32_t block) {
  new_blocks_.push_back(block);
  TellOfBlocks();
}

void WireLink::TellOfBlocks() {
  const GuestScope guest;
  while (!new_blocks_.empty() &&
         send(control_.get(), &new_blocks_.back(), sizeof(uint32_t), MSG_NOSIGNAL) > 0) {
    new_blocks_.pop_back();
  }
  SetWatch(epoll_, EPOLL_CTL_MOD, control_, new_blocks_.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

void WireLink::SetAttention(Attention attention) {
  attention_ = attention;
  UpdateWatch();
}

// A socket wakes its watcher for every kind of packet or for none. So while the program polls, the
// last few packets stand in for the next.
void WireLink::UpdateWatch() {
  const bool wants_packets = attention_ == Attention::kAll ||
                             (attention_ == Attention::kOneSided && one_sided_memory_ > 0);
  const uint32_t events = (wants_packets ? uint32_t{EPOLLIN} : 0) |
                          (is_blocked_ || !waiting_.empty() ? uint32_t{EPOLLOUT} : 0);
  if (events != watched_ && !is_closed_ && SetWatch(epoll_, EPOLL_CTL_MOD, socket_, events))
    watched_ = events;
}

void WireLink::Serve() {
  if (epoll_.get() < 0) return receiver_->OnDescriptorLost();
  if (is_closed_) return;
  if (!ReceiveForwarded()) return CheckLost() ? receiver_->OnDescriptorLost() : OnGatewayLost();
  if (!new_blocks_.empty()) TellOfBlocks();
  Flush();
  if (!is_blocked_) WakeSenders();
}

// Never within a QP's turn, which would miss it.
void WireLink::WakeSenders() {
  while (!waiting_.empty()) waiting_.PopFront().OnRoom();
  UpdateWatch();
}

// Its run has ended. Holding on to the port would keep the next run from starting.
void WireLink::OnGatewayLost() {
  node_->observers().Explain("this process has lost the wire, since its run has ended");
  Close();
}

bool WireLink::CheckLost() const {
  return epoll_.get() < 0 || (!is_closed_ && (control_.get() < 0 || socket_.get() < 0));
}

// The epoll descriptor stays, since a thread may be asleep on it.
void WireLink::Close() {
  is_closed_ = true;
  SetWatch(epoll_, EPOLL_CTL_DEL, control_, 0);
  SetWatch(epoll_, EPOLL_CTL_DEL, socket_, 0);
  control_ = {};
  socket_ = {};
  Flush();
  WakeSenders();
}

}  // namespace fauxband::emu
