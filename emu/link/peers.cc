// Joining the fabric, noticing deaths, and leaving.

#include "emu/link/peers.h"

#include <sys/epoll.h>

#include <algorithm>

#include "base/guest_scope.h"
#include "base/os.h"
#include "base/shortage.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Peers>> Peers::Join(const std::string& path, HostIndex host,
                                                   const absl::flat_hash_set<QpBlock>& own_blocks,
                                                   const Clock& clock, TimerQueue& timers) {
  FAUX_ASSIGN_OR_RETURN(Membership membership, Membership::Join(path, host));
  FAUX_ASSIGN_OR_RETURN(UniqueFd listener,
                        ListenAt(membership.folder().SocketOf(membership.self().number)));
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.valid()) return LastSystemError("cannot watch the fabric");
  std::unique_ptr<Peers> peers(new Peers(std::move(membership), own_blocks, clock, timers,
                                         std::move(listener), std::move(epoll)));
  // Edge-triggered, so that a connection which cannot be accepted yet does not keep the thread
  // busy.
  FAUX_RETURN_IF_ERROR(peers->Watch(EPOLL_CTL_ADD, peers->listener_, EPOLLIN | EPOLLET));
  return peers;
}

Peers::Peers(Membership membership, const absl::flat_hash_set<QpBlock>& own_blocks,
             const Clock& clock, TimerQueue& timers, UniqueFd listener, UniqueFd epoll)
    : Timer(timers),
      membership_(std::move(membership)),
      own_blocks_(own_blocks),
      clock_(clock),
      listener_(GuardedFd::Hide(std::move(listener))),
      epoll_(GuardedFd::Hide(std::move(epoll))) {}

Peers::~Peers() = default;

void Peers::Serve() {
  std::array<epoll_event, 32> events;
  const int count =
      RetryShortage([&] { return epoll_wait(epoll_.get(), events.data(), events.size(), 0); });
  if (!epoll_.valid()) return receiver_->OnDescriptorLost();
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const auto socket = static_cast<int>(event.data.u64 & UINT32_MAX);
    const auto peer = peers_.find(event.data.u64 >> 32);
    PeerLink* link = nullptr;
    if (peer != peers_.end()) {
      for (std::optional<PeerLink>* own : {&peer->second->made, &peer->second->accepted}) {
        if (own->has_value() && (*own)->socket().number() == socket) link = &**own;
      }
    }
    if (link != nullptr && link->ClearDoorbell()) continue;
    if (link != nullptr && !link->socket().valid()) return receiver_->OnDescriptorLost();
    if (link != nullptr && link != &peer->second->link()) {
      CloseSpareSocket(*link);
      continue;
    }
    const std::optional<Member> dead =
        link != nullptr ? std::optional(peer->second->member) : std::nullopt;
    // Also after a death: its last frames may be in a link that has not been accepted yet.
    AcceptLinks();
    if (dead.has_value()) Lose(*dead);
  }
}

Peers::Peer& Peers::Add(const Member& member) {
  auto peer = std::make_unique<Peer>(member, membership_.self().number, is_polling_);
  linked_.reserve(peers_.size() + 1);
  return *(peers_[member.number] = std::move(peer));
}

[[gnu::noinline]] void Peers::Lose(Member member) {
  const GuestScope guest;
  if (const auto found = peers_.find(member.number); found != peers_.end()) {
    Peer* const peer = found->second.get();
    if (peer->reader.has_value()) DrainFrom(*peer);
    if (peer->made.has_value()) Unwatch(peer->made->socket());
    if (peer->accepted.has_value()) Unwatch(peer->accepted->socket());
    absl::erase_if(routes_, [peer](const auto& route) { return route.second == peer; });
    last_block_ = kNoQpBlock;
    std::erase(linked_, peer);
    std::erase(wide_, peer);
    std::erase(untrimmed_, peer);
    peers_.erase(member.number);
  }
  receiver_->OnMemberLost(member);
}

void Peers::CloseSpareSocket(PeerLink& link) const {
  Unwatch(link.socket());
  link.CloseSocket();
}

bool Peers::CheckLost() const {
  return has_lost_socket_ || listener_.get() < 0 || epoll_.get() < 0 ||
         membership_.folder().CheckLost();
}

void Peers::Close() {
  membership_.folder().Disown();
  listener_ = {};
  awaiting_hello_.clear();
  while (!peers_.empty()) Lose(peers_.begin()->second->member);
  epoll_ = {};
  StopTimer();
}

[[gnu::noinline]] void Peers::Ring(const PeerLink& link) {
  link.RingDoorbell();
  if (link.socket().valid()) return;
  has_lost_socket_ = true;
  StartTicking();
}

void Peers::StartTicking() {
  if (!timer_running()) StartTimerWithDelay(kTick);
}

void Peers::OnTimer() {
  if (CheckLost()) return receiver_->OnDescriptorLost();
  if (must_accept_again_) AcceptLinks();
  ConnectWaiting();
  if (ReviewStalls()) StartTicking();
  if (TrimQueues()) StartTicking();
}

absl::Status Peers::Watch(int operation, const GuardedFd& socket, uint32_t events,
                          ProcessNumber peer) const {
  epoll_event event = {.events = events, .data = {.u64 = uint64_t{peer} << 32 | socket.number()}};
  if (epoll_ctl(epoll_.get(), operation, socket.get(), &event) == 0) return absl::OkStatus();
  return LastSystemError("cannot watch the fabric");
}

// Closing is not enough while a child that is about to exec holds a copy.
void Peers::Unwatch(const GuardedFd& socket) const {
  RetryShortage([&] { return epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket.get(), nullptr); });
}

void Peers::Complain(const std::string& message) {
  if (complaints_.insert(message).second) Report(message);
}

[[gnu::cold, gnu::noinline]] void Peers::ReportGarbage(const Member& peer) {
  Report(absl::StrFormat(
      "a queue shared with process %d of the fabric holds garbage; dropping the link",
      peer.number));
}

}  // namespace fauxband::emu
