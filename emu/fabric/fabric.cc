#include "emu/fabric/fabric.h"

#include <algorithm>

#include "base/no_cancel.h"
#include "emu/fabric/machine.h"
#include "emu/fabric/status.h"

namespace fauxband::emu {
namespace {

constexpr unsigned kPollsPerClockReading = 64;
constexpr Time kBatchDelay = std::chrono::microseconds(2);

[[gnu::cold, gnu::noinline]] void TellOfFrame(const Observers& observers, const Header& header,
                                              std::span<const std::byte> payload) {
  observers.Tell(&Observer::OnFrameSent, Frame{header, payload});
}

uint32_t DeviceBits(const Port& port) { return port.device == kNoDevice ? ~0U : 1U << port.device; }

}  // namespace

absl::StatusOr<std::unique_ptr<Fabric>> Fabric::Create(const Settings& settings,
                                                       const Time* virtual_clock) {
  FAUX_ASSIGN_OR_RETURN(QueueMapping loopback, MapPrivateQueue());
  std::unique_ptr<Peers> peers;
  if (!settings.fabric.empty()) {
    FAUX_ASSIGN_OR_RETURN(peers, Peers::Join(settings.fabric));
  }
  std::unique_ptr<Fabric> fabric(
      new Fabric(settings, virtual_clock, std::move(loopback), std::move(peers)));
  FAUX_RETURN_IF_ERROR(fabric->faults_.Start(settings));
  return fabric;
}

Fabric::Fabric(const Settings& settings, const Time* virtual_clock, QueueMapping loopback,
               std::unique_ptr<Peers> peers)
    : virtual_clock_(virtual_clock),
      peers_(std::move(peers)),
      member_(peers_ != nullptr ? peers_->folder().member() : kFirstMember),
      loopback_(std::move(loopback)),
      loopback_writer_(*loopback_),
      loopback_reader_(*loopback_, member_),
      node_(*this, timers_, settings.profile, settings.devices, settings.device_name),
      connections_(node_),
      filter_(*this, timers_, [this](const Frame& packet) { Dispatch(packet); }),
      faults_(node_, filter_, settings, virtual_clock != nullptr) {
  node_.set_time_scale(settings.time_scale);
  multicast_members_.reserve(kLastMember);
}

[[gnu::flatten, gnu::noinline]] void Fabric::TransmitNow() {
  // First, because a backlog holds the QPs up.
  if (loopback_writer_.has_backlog()) loopback_writer_.SendBacklog();
  if (peers_ != nullptr) peers_->SendBacklogs();
  node_.Transmit();
  if (peers_ != nullptr) peers_->Flush();
}

[[gnu::noinline]] bool Fabric::DeliverLocal() {
  if (loopback_reader_.empty()) return false;
  loopback_reader_.Drain([this](const Frame& frame) { Admit(frame); });
  return true;
}

[[gnu::noinline]] void Fabric::ExpireTimers() {
  if (!timers_.needs_time() && timers_.next_deadline() == kNever) return;
  const Time now = Now();
  timers_.SetTime(now);
  if (timers_.next_deadline() > now) return;
  const NoCancel no_cancel;
  timers_.Expire(now);
}

[[gnu::noinline]] Time Fabric::NextDeadline() {
  if (timers_.needs_time()) timers_.SetTime(Now());
  return timers_.next_deadline();
}

[[gnu::noinline]] bool Fabric::Pump() {
  bool arrived = DeliverLocal();
  if (peers_ != nullptr) arrived |= peers_->Drain(*this);
  ExpireTimers();
  Transmit();
  return arrived;
}

// A reader at the writer's heels takes each line from it just before it is written. So one that has
// caught up lets a batch gather.
[[gnu::noinline]] bool Fabric::PollStream() {
  if (next_poll_ != Time() && Now() < next_poll_) return false;
  const bool arrived = peers_->PollBatch(*this);
  next_poll_ = arrived && peers_->has_caught_up() ? Now() + kBatchDelay : Time();
  return arrived;
}

bool Fabric::PollBatch() {
  bool arrived = !loopback_reader_.empty() && DeliverLocal();
  if (peers_ != nullptr)
    arrived |= traffic_.is_receiving_stream() ? PollStream() : peers_->PollBatch(*this);
  if (++polls_ % kPollsPerClockReading == 0) ExpireTimers();
  Transmit();
  return arrived;
}

void Fabric::BeforeArm() {
  // A post, its request and its answer are held back one after the other.
  for (int stage = 0; stage < 3 && filter_.has_judge(); ++stage) {
    if (!faults_.ReleaseJitter()) return;
    Transmit();
    Pump();
  }
}

[[gnu::flatten]] void Fabric::Receive(const Frame& frame) {
  traffic_.NoteReceived(frame.header);
  Admit(frame);
}

void Fabric::Admit(const Frame& frame) {
  if (filter_.has_judge()) return PassThroughFilter(frame);
  Dispatch(frame);
}

// Faults act on real packets, each with its own bytes and its own ACK.
[[gnu::noinline]] void Fabric::PassThroughFilter(const Frame& arrived) {
  Frame frame = arrived;
  frame.in_batch = false;
  filter_.Pass(frame);
}

void Fabric::Dispatch(const Frame& frame) {
  if (frame.header.opcode != Opcode::kManagement) return node_.Receive(frame);
  DispatchManagement(frame);
}

[[gnu::noinline]] void Fabric::DispatchManagement(const Frame& frame) {
  const NoCancel no_cancel;
  connections_.Receive(frame);
}

void Fabric::OnMemberLost(Member member) {
  filter_.ReleaseFrom(member);
  node_.OnMemberLost(member);
  connections_.OnMemberLost(member);
}

std::string Fabric::AnswerTo(Inquiry inquiry) {
  return inquiry == Inquiry::kStatus ? DescribeStatus(node_) : faults_.ReloadLiveRules();
}

FrameWriter* Fabric::WriterTo(Member member) {
  if (member == member_) return &loopback_writer_;
  return peers_ != nullptr ? peers_->WriterTo(member) : nullptr;
}

void Fabric::NoteSent(const Header& header, std::span<const std::byte> payload) {
  if (!node_.observers().empty()) TellOfFrame(node_.observers(), header, payload);
}

[[gnu::flatten]] std::byte* Fabric::Reserve(const Header& header) {
  reserved_ = WriterTo(MemberOf(header.destination_qp));
  reserved_payload_ = reserved_ != nullptr ? reserved_->Reserve(header) : nowhere_.data();
  return reserved_payload_;
}

[[gnu::flatten]] void Fabric::Commit(const Header& header) {
  NoteSent(header, {reserved_payload_, header.payload_size});
  if (reserved_ == nullptr) return;
  reserved_->Commit(header);
  if (reserved_ == &loopback_writer_) return;
  traffic_.NoteSent(header);
  if (traffic_.is_sending_stream()) reserved_->Prefetch(/*lines_ahead=*/1);
}

[[gnu::flatten]] bool Fabric::SendNow(Header header, std::span<const std::byte> payload) {
  header.payload_size = payload.size();
  NoteSent(header, payload);
  FrameWriter* writer = WriterTo(MemberOf(header.destination_qp));
  if (writer == nullptr) return false;
  writer->SendNow(header, payload);
  // An ACK is often followed by a reply.
  writer->Prefetch(/*lines_ahead=*/0);
  return true;
}

bool Fabric::Multicast(const Frame& frame) {
  multicast_members_.clear();
  if (peers_ != nullptr) peers_->folder().ListMulticastMembers(multicast_members_);
  multicast_members_.push_back(member_);
  for (const Member member : multicast_members_) {
    FrameWriter* writer = WriterTo(member);
    if (writer != nullptr && writer->Reserve(frame.header) == nullptr) return false;
  }
  NoteSent(frame.header, frame.payload);
  for (const Member member : multicast_members_) {
    if (FrameWriter* writer = WriterTo(member)) writer->SendNow(frame.header, frame.payload);
  }
  return true;
}

void Fabric::SetMulticastInterest(bool interested) {
  if (peers_ != nullptr) peers_->folder().SetMulticastInterest(interested);
}

bool Fabric::ClaimPort(const Port& port) {
  const auto held = ports_.find({port.space, port.number});
  if (held != ports_.end() && (held->second & DeviceBits(port)) != 0) return false;
  if (peers_ != nullptr && !peers_->folder().ClaimPort(port)) return false;
  ports_[{port.space, port.number}] |= DeviceBits(port);
  return true;
}

void Fabric::ReleasePort(const Port& port) {
  uint32_t& devices = ports_[{port.space, port.number}];
  devices &= ~DeviceBits(port);
  if (devices == 0) ports_.erase({port.space, port.number});
  if (peers_ != nullptr) peers_->folder().ReleasePort(port);
}

std::optional<Member> Fabric::FindPortOwner(const Port& port) {
  const auto held = ports_.find({port.space, port.number});
  if (held != ports_.end() && (held->second & DeviceBits(port)) != 0) return member_;
  return peers_ != nullptr ? peers_->folder().FindPortOwner(port) : std::nullopt;
}

bool Fabric::IsAddressOfThisMachine(const SocketAddress& address) {
  return IsLocalAddress(address);
}

absl::Status Fabric::CheckMapped(const void* address, uint64_t length, bool writable) {
  return CheckMapping(address, length, writable);
}

}  // namespace fauxband::emu
