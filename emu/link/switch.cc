#include "emu/link/switch.h"

#include <cassert>
#include <utility>

#include "base/guest_scope.h"

namespace fauxband::emu {
namespace {

QpBlock DestinationBlockOf(const Header& header) {
  return BlockOf(HostOf(header.destination_port), header.destination_qp);
}

// Not with the cause's errno, since callers would take ENOENT for a missing device.
absl::Status CannotJoinWire(const Topology& topology, const absl::Status& cause) {
  const bool has_no_gateway = ErrnoOf(cause) == ENOENT || ErrnoOf(cause) == ECONNREFUSED;
  return ErrnoError(
      ENETDOWN, "cannot join the wire at %s: %s", topology.wire()->subnet.ToString(),
      has_no_gateway ? "it is there only while `fauxband run --wire` runs" : cause.message());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Switch>> Switch::Create(const Topology& topology, HostRange hosts,
                                                       const std::string& fabric,
                                                       const Clock& clock, TimerQueue& timers) {
  FAUX_ASSIGN_OR_RETURN(QueueMapping loopback, MapPrivateQueues());
  std::unique_ptr<Switch> self(new Switch(topology, hosts, std::move(loopback)));
  if (fabric.empty()) {
    // As if each host had one process.
    for (ProcessNumber process = 1; process <= hosts.count; ++process) {
      self->management_qps_.push_back(ManagementQpIn(PreferredBlock(process)));
    }
  } else {
    assert(hosts.count == 1);
    FAUX_ASSIGN_OR_RETURN(self->peers_,
                          Peers::Join(fabric, hosts.first, self->own_blocks_, clock, timers));
    self->process_ = self->peers_->membership().self().number;
    self->management_qps_.push_back(self->peers_->membership().self().management_qp);
  }
  if (topology.wire().has_value() && hosts.contains(HostOf(kWirePort)) && !fabric.empty()) {
    auto wire = WireLink::Join(topology, fabric, self->peers_->membership());
    if (!wire.ok()) return CannotJoinWire(topology, wire.status());
    self->wire_ = *std::move(wire);
  }
  for (HostIndex host = hosts.first; hosts.contains(host); ++host) {
    self->own_blocks_.insert(BlockOf(host, self->ManagementQp(host)));
  }
  return self;
}

Switch::Switch(const Topology& topology, HostRange hosts, QueueMapping loopback)
    : topology_(topology),
      hosts_(hosts),
      loopback_(std::move(loopback)),
      loopback_reader_(loopback_->front()) {
  loopback_outbox_.writer() = FrameWriter(loopback_->front());
  loopback_outbox_.writer().SetWide(true);
}

void Switch::Attach(Node& node, const PacketFilter& filter) {
  node_ = &node;
  filter_ = &filter;
  if (wire_ != nullptr) wire_->set_node(node);
}

uint32_t Switch::ManagementQp(HostIndex host) const {
  assert(hosts_.contains(host));
  return management_qps_[host - hosts_.first];
}

bool Switch::LeaseQpNumbers(HostIndex host, uint32_t block) {
  assert(hosts_.contains(host) && block >= kFirstQpBlock && block <= kLastQpBlock);
  const QpBlock wanted = BlockOf(host, block * kQpBlockSize);
  if (own_blocks_.contains(wanted)) return true;
  if (peers_ != nullptr && !peers_->membership().Lease(wanted)) return false;
  own_blocks_.insert(wanted);
  foreign_block_ = kNoQpBlock;
  if (wire_ != nullptr) wire_->AddQpBlock(block);
  return true;
}

Outbox* Switch::OutboxFor(const Header& header) {
  const QpBlock block = DestinationBlockOf(header);
  if (block != foreign_block_ && IsForThisProcess(header, block)) return UseLoopback();
  return peers_ != nullptr && !IsLostOnTheWay(header) ? peers_->OutboxToLessee(block) : nullptr;
}

// Faults act where a packet arrives. But a stopped process would read this one after the outage.
bool Switch::IsLostOnTheWay(const Header& header) const {
  return node_->interceptor() != nullptr && node_->interceptor()->IsCutForAll(header);
}

[[gnu::noinline]] bool Switch::IsForThisProcess(const Header& header, QpBlock block) {
  // No process is a host's kernel, so each answers for it.
  if (header.destination_qp < kFirstQpBlock * kQpBlockSize) {
    return header.opcode == Opcode::kManagement && topology_.Has(header.destination_port);
  }
  if (own_blocks_.contains(block)) return true;
  foreign_block_ = block;
  return false;
}

void Switch::CountDrop(const Header& header) const {
  DevicePort& port = node_->FindAdapter(header.source_port)->port(PortNumberOf(header.source_port));
  port.counters().stopped_peer += Frame{header}.packets();
}

void Switch::NoteSent(const Header& header, std::span<const std::byte> payload) const {
  if (!node_->observers().empty())
    node_->observers().Tell(&Observer::OnFrameSent, Frame{header, payload});
}

[[gnu::flatten]] Link::Reservation Switch::Reserve(Header& header, Sender& sender) {
  assert(header.payload_size <= kMaxPayload);
  Outbox* outbox = OutboxFor(header);
  if (outbox == nullptr) return ReserveOffFabric(header, sender);
  return {outbox->Reserve(header, sender), outbox};
}

[[gnu::noinline]] Link::Reservation Switch::ReserveOffFabric(Header& header, Sender& sender) {
  if (GoesOnWire(header) && !wire_->HasRoom(sender)) return {};
  if (!GoesOnWire(header) || !filter_->has_judge()) return {staging_.data()};
  return {UseLoopback()->Reserve(header, sender), &loopback_outbox_};
}

[[gnu::noinline]] void Switch::CommitOffFabric(const Frame& frame) {
  if (!GoesOnWire(frame.header)) return;
  traffic_.NoteSentOnWire(frame.header);
  wire_->Send(frame);
}

[[gnu::noinline]] bool Switch::SendNowOffFabric(const Frame& frame) {
  if (!GoesOnWire(frame.header)) return IsLostOnTheWay(frame.header);
  filter_->has_judge() ? UseLoopback()->SendNow(frame.header, frame.payload) : wire_->Send(frame);
  return true;
}

[[gnu::flatten]] void Switch::Commit(const Reservation& reservation, const Header& header) {
  assert(reservation.payload != nullptr);
  NoteSent(header, {reservation.payload, header.payload_size});
  auto* const outbox = static_cast<Outbox*>(reservation.route);
  if (outbox == nullptr)
    return CommitOffFabric({header, {reservation.payload, header.payload_size}});
  if (!outbox->Commit(header, reservation.payload)) return CountDrop(header);
  if (outbox == &loopback_outbox_) return;
  traffic_.NoteSent(header);
  if (traffic_.is_sending_stream() && outbox->writer().has_queue())
    outbox->writer().Prefetch(/*lines_ahead=*/1);
}

[[gnu::flatten]] bool Switch::SendNow(Header header, std::span<const std::byte> payload) {
  // Only the words of a NAK can be longer.
  payload = payload.first(std::min<size_t>(payload.size(), FrameWriter::kNarrowPayload));
  header.payload_size = payload.size();
  NoteSent(header, payload);
  Outbox* outbox = OutboxFor(header);
  if (outbox == nullptr) return SendNowOffFabric({header, payload});
  outbox->SendNow(header, payload);
  return true;
}

// Whether the multicast frame can reach no port of the member's host.
bool Switch::IsCutOff(Header header, ProcessNumber number) const {
  const std::optional<Member> member = peers_->membership().FindMember(number);
  if (!member.has_value() || member->host >= topology_.hosts().size()) return false;
  for (int offset = 0; offset < kPortIdsPerHost; ++offset) {
    header.destination_port = PortAt(member->host, 0) + offset;
    if (topology_.Has(header.destination_port) && !IsLostOnTheWay(header)) return false;
  }
  return true;
}

bool Switch::Multicast(const Frame& frame, Sender& sender) {
  const GuestScope guest;
  multicast_members_.clear();
  if (peers_ != nullptr) peers_->membership().ListMulticastMembers(multicast_members_);
  if (node_->interceptor() != nullptr) {
    std::erase_if(multicast_members_,
                  [&](ProcessNumber member) { return IsCutOff(frame.header, member); });
  }
  Header header = frame.header;
  const auto reserve_in = [&](Outbox* outbox) {
    if (outbox == nullptr) return true;
    multicast_rooms_.push_back({outbox->Reserve(header, sender), outbox});
    return multicast_rooms_.back().payload != nullptr;
  };
  multicast_rooms_.clear();
  for (const ProcessNumber member : multicast_members_) {
    if (!reserve_in(peers_->OutboxToMember(member))) return false;
  }
  if (!reserve_in(UseLoopback())) return false;
  NoteSent(header, frame.payload);
  for (const Reservation& room : multicast_rooms_) {
    std::copy_n(frame.payload.data(), frame.payload.size(), room.payload);
    if (!static_cast<Outbox*>(room.route)->Commit(header, room.payload)) CountDrop(header);
  }
  return true;
}

void Switch::SetMulticastInterest(bool interested) {
  if (peers_ != nullptr) peers_->membership().SetMulticastInterest(interested);
}

void Switch::SendAtDeath(PortId to, const Message& message) {
  if (wire_ != nullptr) wire_->SendAtDeath(to, message);
}

void Switch::SendNothingAtDeath(uint32_t source_id) {
  if (wire_ != nullptr) wire_->SendNothingAtDeath(source_id);
}

void Switch::SetAttention(Attention attention, Peers::Queues which) {
  peers_->SetAttention(attention, which);
  if (wire_ != nullptr) wire_->SetAttention(attention);
}

// RC-3: a peer behind a partition is silent, whether it runs, is stopped or has died.
bool Switch::CanProbe(const Header& probe) {
  const GuestScope guest;
  if (probe.destination_port == kNoPort) return false;
  if (peers_ != nullptr && peers_->IsStarved(DestinationBlockOf(probe))) return false;
  const Interceptor* interceptor = node_->interceptor();
  return interceptor == nullptr ||
         !(interceptor->IsCut(probe) || interceptor->IsCut(ReplyTo(probe, Opcode::kProbeEcho)));
}

bool Switch::HasRoute(const Header& probe) {
  const QpBlock block = DestinationBlockOf(probe);
  return own_blocks_.contains(block) || (peers_ != nullptr && peers_->HasRoute(block));
}

void Switch::ResumeLoopback() {
  if (loopback_outbox_.is_held_up()) loopback_outbox_.Resume([this] { node_->Transmit(); });
  is_loopback_in_use_ = has_local_frames();
}

void Switch::Disown() {
  if (peers_ != nullptr) peers_->membership().folder().Disown();
  peers_.reset();
  wire_.reset();
}

}  // namespace fauxband::emu
