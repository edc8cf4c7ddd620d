// Joining the fabric, accepting queues, and noticing deaths.

#include "emu/link/peers.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/no_cancel.h"
#include "base/os.h"
#include "emu/link/inquiry.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Peers>> Peers::Join(const std::string& path, HostIndex host,
                                                   const absl::flat_hash_set<QpBlock>& own_blocks) {
  FAUX_ASSIGN_OR_RETURN(Membership membership, Membership::Join(path, host));
  FAUX_ASSIGN_OR_RETURN(UniqueFd listener,
                        ListenAt(membership.folder().SocketOf(membership.self().number)));
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.valid()) return LastSystemError("cannot watch the fabric");
  std::unique_ptr<Peers> peers(
      new Peers(std::move(membership), own_blocks, std::move(listener), std::move(epoll)));
  // Edge-triggered, so that a connection which cannot be accepted yet does not keep the thread
  // busy.
  if (!peers->Watch(peers->listener_.get(), EPOLLIN | EPOLLET)) {
    return LastSystemError("cannot watch the fabric");
  }
  return peers;
}

Peers::Peers(Membership membership, const absl::flat_hash_set<QpBlock>& own_blocks,
             UniqueFd listener, UniqueFd epoll)
    : membership_(std::move(membership)),
      own_blocks_(own_blocks),
      listener_(std::move(listener)),
      epoll_(std::move(epoll)) {}

void Peers::Serve(Receiver& receiver) {
  std::array<epoll_event, 32> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  if (starved_) AcceptQueues(receiver);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const PeerQueue* queue = FindQueue(event.data.u64);
    if (queue != nullptr && queue->ClearDoorbell()) continue;
    const std::optional<Member> dead =
        queue != nullptr ? std::optional(queue->peer()) : std::nullopt;
    // Also after a death: its last frames may be in a queue that has not been accepted yet.
    AcceptQueues(receiver);
    if (dead.has_value()) Lose(*dead, receiver);
  }
}

void Peers::AcceptQueues(Receiver& receiver) {
  starved_ = false;
  for (;;) {
    UniqueFd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket.valid()) break;
    if (Watch(socket.get(), EPOLLIN | EPOLLET)) awaiting_hello_.push_back(std::move(socket));
  }
  if (errno != EAGAIN) NoteStarvation();
  std::erase_if(awaiting_hello_, [&](UniqueFd& socket) {
    const absl::StatusOr<Hello> hello = ReceiveHello(socket.get());
    const int error = ErrnoOf(hello.status());
    if (error == EMFILE) NoteStarvation();
    if (error == EMFILE || error == EAGAIN) return false;
    Unwatch(socket.get());
    const absl::Status greeted =
        hello.ok() ? Greet(std::move(socket), *hello, receiver) : hello.status();
    if (!greeted.ok() && error != ECONNRESET) {
      Report(absl::StrFormat("refused a link to the fabric: %s", greeted.message()));
    }
    return true;
  });
}

absl::Status Peers::Greet(UniqueFd socket, const Hello& hello, Receiver& receiver) {
  const Greeting::Purpose purpose = hello.greeting.purpose;
  if (purpose == Greeting::Purpose::kStatus || purpose == Greeting::Purpose::kFaults) {
    WriteAnswer(hello.file.get(), receiver.AnswerTo(purpose));
    return absl::OkStatus();
  }
  FAUX_ASSIGN_OR_RETURN(auto queue, InboundQueue::Accept(std::move(socket), hello));
  const Member peer = queue->peer();
  // The peer has dropped its earlier queue for garbage, and we have not seen that close yet.
  if (FindInbox(peer.number) != inboxes_.end()) Lose(peer, receiver);
  if (Watch(queue->socket(), EPOLLIN, peer.number)) inboxes_.push_back({std::move(queue)});
  return absl::OkStatus();
}

void Peers::NoteStarvation() {
  starved_ = true;
  if (!std::exchange(starvation_reported_, true)) {
    Report("packets from another process must wait: no file descriptor is free (see ulimit -n)");
  }
}

[[gnu::noinline]] void Peers::Lose(Member member, Receiver& receiver) {
  const NoCancel no_cancel;
  if (const auto inbox = FindInbox(member.number); inbox != inboxes_.end()) {
    DrainFrom(*inbox, receiver);
    Unwatch(inbox->queue->socket());
    inboxes_.erase(inbox);
  }
  CloseOutbox(member.number);
  receiver.OnMemberLost(member);
}

std::vector<Peers::Inbox>::iterator Peers::FindInbox(ProcessNumber number) {
  return std::ranges::find(inboxes_, number,
                           [](const Inbox& inbox) { return inbox.queue->peer().number; });
}

// `tag` is what Watch gave the socket.
const PeerQueue* Peers::FindQueue(uint64_t tag) {
  const auto socket = static_cast<int>(tag & UINT32_MAX);
  const auto number = static_cast<ProcessNumber>(tag >> 32);
  const auto outbox = outboxes_.find(number);
  if (outbox != outboxes_.end() && outbox->second->queue->socket() == socket) {
    return outbox->second->queue.get();
  }
  const auto inbox = FindInbox(number);
  return inbox != inboxes_.end() && inbox->queue->socket() == socket ? inbox->queue.get() : nullptr;
}

[[gnu::cold, gnu::noinline]] void Peers::ReportGarbage(const Member& peer) {
  Report(absl::StrFormat(
      "a queue shared with process %d of the fabric holds garbage; dropping the link",
      peer.number));
}

bool Peers::Watch(int socket, uint32_t events, ProcessNumber peer) const {
  epoll_event event = {.events = events, .data = {.u64 = uint64_t{peer} << 32 | socket}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) == 0;
}

// Closing is not enough while a child that is about to exec holds a copy.
void Peers::Unwatch(int socket) const { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr); }

}  // namespace fauxband::emu
