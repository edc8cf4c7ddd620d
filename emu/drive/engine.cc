#include "emu/drive/engine.h"

#include <chrono>
#include <utility>

#include "base/guest_scope.h"

namespace fauxband::emu {
namespace {

constexpr unsigned kPollsPerClockReading = 64;
constexpr Time kBatchDelay = std::chrono::microseconds(2);

}  // namespace

Engine::Engine(Parts parts)
    : link_(parts.link),
      node_(parts.node),
      timers_(parts.node.timers()),
      connections_(parts.connections),
      filter_(parts.filter),
      faults_(parts.faults),
      describe_(std::move(parts.describe)) {
  if (Peers* peers = link_.peers()) peers->set_receiver(*this);
  if (WireLink* wire = link_.wire()) wire->set_receiver(*this);
}

void Engine::TransmitNow() {
  node_.Transmit();
  link_.Flush();
}

bool Engine::DeliverLocal() {
  if (!link_.has_local_frames()) return false;
  link_.loopback().Drain([this](const Frame& frame) {
    Admit(frame);
    return true;
  });
  link_.ResumeLoopback();
  return true;
}

void Engine::ExpireTimers() {
  if (!timers_.needs_time() && timers_.next_deadline() == kNever) return;
  const Time now = Now();
  timers_.SetTime(now);
  if (timers_.next_deadline() > now) return;
  const GuestScope guest;
  timers_.Expire(now);
}

Time Engine::NextDeadline() {
  if (timers_.needs_time()) timers_.SetTime(Now());
  return timers_.next_deadline();
}

void Engine::ServePeers() {
  link_.peers()->Serve();
  if (WireLink* wire = link_.wire()) wire->Serve();
}

void Engine::ReleaseToWire() {
  if (link_.wire() == nullptr) return;
  DeliverLocal();
  filter_.ReleaseToWire();
  link_.Flush();
}

bool Engine::Pump() {
  bool arrived = DeliverLocal();
  if (Peers* peers = link_.peers()) arrived |= peers->Drain();
  if (WireLink* wire = link_.wire()) arrived |= wire->Drain();
  ExpireTimers();
  Transmit();
  return arrived;
}

// A reader that has caught up waits 2 µs. Otherwise it would pull each cache line away while the
// writer still needs it.
bool Engine::PollStream() {
  if (next_poll_ != Time() && Now() < next_poll_) return false;
  const bool arrived = link_.peers()->PollBatch();
  next_poll_ = arrived && link_.peers()->has_caught_up() ? Now() + kBatchDelay : Time();
  return arrived;
}

bool Engine::PollBatch() {
  bool arrived = link_.has_local_frames() && DeliverLocal();
  if (Peers* peers = link_.peers()) {
    arrived |= link_.traffic().is_receiving_stream() ? PollStream() : peers->PollBatch();
  }
  if (WireLink* wire = link_.wire()) arrived |= wire->PollBatch();
  if (++polls_ % kPollsPerClockReading == 0) ExpireTimers();
  Transmit();
  return arrived;
}

void Engine::BeforeArm() {
  // Jitter holds back a post, then its request, and then its response.
  for (int stage = 0; stage < 3 && filter_.has_judge(); ++stage) {
    if (!faults_.ReleaseJitter()) return;
    Transmit();
    Pump();
  }
}

void Engine::Receive(const Frame& frame) {
  link_.traffic().NoteReceived(frame.header);
  Admit(frame);
}

void Engine::Admit(const Frame& frame) {
  if (frame.header.destination_qp == kMulticastQp) return AdmitMulticast(frame);
  Filter(frame);
}

// Each host with a member of the group gets a copy, which names that member's port for the faults.
[[gnu::noinline]] void Engine::AdmitMulticast(Frame frame) {
  if (!frame.header.has(Header::kGlobalRoute)) return;
  const ibv_gid group = Load<ibv_grh>(frame.payload).dgid;
  const HostRange& hosts = node_.hosts();
  for (HostIndex host = hosts.first; hosts.contains(host); ++host) {
    frame.header.destination_port = node_.FindMulticastMember(host, group);
    if (frame.header.destination_port != kNoPort) Filter(frame);
  }
}

void Engine::Filter(const Frame& frame) {
  if (filter_.has_judge()) return PassThroughFilter(frame);
  Dispatch(frame);
}

// Faults act on real packets, each with its own ACK.
[[gnu::noinline]] void Engine::PassThroughFilter(Frame frame) {
  frame.in_batch = false;
  filter_.Pass(frame);
}

void Engine::Dispatch(const Frame& frame) {
  if (IsRemote(frame.header.destination_port)) return DispatchToWire(frame);
  if (frame.header.opcode != Opcode::kManagement) return node_.Receive(frame);
  DispatchManagement(frame);
}

[[gnu::noinline]] void Engine::DispatchToWire(const Frame& frame) {
  if (link_.wire() != nullptr && frame.header.source_port == kWirePort) link_.wire()->Send(frame);
}

[[gnu::noinline]] void Engine::DispatchManagement(const Frame& frame) {
  const GuestScope guest;
  connections_.Receive(frame);
}

void Engine::OnMemberLost(const Member& member) {
  // It may have been killed by a `crash` that we have yet to hear of.
  faults_.CatchUp();
  filter_.ReleaseFrom(member.number);
  node_.ProbeAgain();
  connections_.OnPeerLost(member.host, member.management_qp);
}

void Engine::OnDescriptorLost() {
  if (std::exchange(has_lost_descriptor_, true)) return;
  for (Adapter& adapter : node_.adapters())
    adapter.Fail("the program, which has closed the emulator's descriptors");
  if (Peers* peers = link_.peers()) peers->Close();
  if (WireLink* wire = link_.wire()) wire->Close();
}

std::string Engine::AnswerTo(Greeting::Purpose inquiry) {
  faults_.CatchUp();
  return inquiry == Greeting::Purpose::kStatus ? describe_() : "";
}

}  // namespace fauxband::emu
