#include "emu/fabric/peers.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/os.h"

namespace fauxband::emu {

absl::StatusOr<std::unique_ptr<Peers>> Peers::Join(const std::string& path) {
  FAUX_ASSIGN_OR_RETURN(std::unique_ptr<FabricFolder> folder, FabricFolder::Join(path));
  FAUX_ASSIGN_OR_RETURN(UniqueFd listener, ListenAt(folder->SocketOf(folder->member())));
  UniqueFd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll.valid()) return LastSystemError("cannot watch the fabric");
  std::unique_ptr<Peers> peers(new Peers(std::move(folder), std::move(listener), std::move(epoll)));
  // Edge-triggered, as strangers are too: what cannot be taken now must not keep the thread awake.
  if (!peers->Watch(peers->listener_.get(), EPOLLIN | EPOLLET)) {
    return LastSystemError("cannot watch the fabric");
  }
  return peers;
}

Peers::Peers(std::unique_ptr<FabricFolder> folder, UniqueFd listener, UniqueFd epoll)
    : folder_(std::move(folder)), listener_(std::move(listener)), epoll_(std::move(epoll)) {
  unflushed_.reserve(outboxes_.size());
}

FrameWriter* Peers::WriterTo(Member member) {
  if (member < kFirstMember || member > kLastMember) return nullptr;
  Outbox& outbox = outboxes_[member];
  if (outbox.link == nullptr) Connect(member);
  if (outbox.link == nullptr) return nullptr;
  if (!std::exchange(outbox.needs_flush, true)) unflushed_.push_back(member);
  return &outbox.link->writer();
}

void Peers::Connect(Member member) {
  Outbox& outbox = outboxes_[member];
  auto link = OutboundLink::Connect(folder_->SocketOf(member), folder_->member(), member);
  if (link.ok() && !Watch((*link)->socket(), EPOLLIN)) link = LastSystemError("cannot watch it");
  if (link.ok()) {
    outbox.link = *std::move(link);
    return;
  }
  const int error = ErrnoOf(link.status());
  if (error != ENOENT && error != ECONNREFUSED && !std::exchange(outbox.failure_reported, true)) {
    Report(absl::StrFormat("packets for process %d of the fabric are lost: %s", member,
                           link.status().message()));
  }
}

void Peers::SendBacklogs() {
  for (const Member member : unflushed_) {
    if (outboxes_[member].link != nullptr) outboxes_[member].link->writer().SendBacklog();
  }
}

void Peers::Flush() {
  std::erase_if(unflushed_, [this](Member member) {
    Outbox& outbox = outboxes_[member];
    outbox.needs_flush = false;
    if (outbox.link == nullptr) return true;
    FrameWriter& writer = outbox.link->writer();
    if (writer.TakeDoorbell()) outbox.link->RingDoorbell();
    outbox.needs_flush = writer.has_backlog();
    return !outbox.needs_flush;
  });
}

bool Peers::Drain(Receiver& receiver) {
  bool any = false;
  for (size_t i = inbound_.size(); i-- > 0;) {
    InboundLink& link = *inbound_[i];
    const FrameReader::Outcome outcome =
        link.reader().Drain([&receiver](const Frame& frame) { receiver.Receive(frame); });
    if (outcome == FrameReader::Outcome::kEmpty) continue;
    any = true;
    if (outcome == FrameReader::Outcome::kGarbage) {
      Report(
          absl::StrFormat("process %d of the fabric wrote garbage into its queue; dropping the "
                          "link",
                          link.peer()));
      Lose(link.peer(), receiver);
    } else if (link.reader().TakeDoorbell()) {
      link.RingDoorbell();
    }
  }
  return any;
}

void Peers::set_attention(Attention attention) {
  for (const auto& link : inbound_) link->reader().set_attention(attention);
}

void Peers::Serve(Receiver& receiver) {
  std::array<epoll_event, 32> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  if (starved_) AcceptLinks(receiver);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const Link* link = FindLink(event.data.fd);
    if (link != nullptr && link->ClearDoorbell()) continue;
    const Member dead = link != nullptr ? link->peer() : 0;
    // Also after a death: the last words may be on a link that has not been taken yet.
    AcceptLinks(receiver);
    if (dead != 0) Lose(dead, receiver);
  }
}

void Peers::AcceptLinks(Receiver& receiver) {
  starved_ = false;
  for (;;) {
    UniqueFd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket.valid()) break;
    if (Watch(socket.get(), EPOLLIN | EPOLLET)) strangers_.push_back(std::move(socket));
  }
  if (errno != EAGAIN) NoteStarvation();
  std::erase_if(strangers_, [&](UniqueFd& socket) {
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
  const auto inquiry = static_cast<Inquiry>(hello.number);
  if (inquiry == Inquiry::kStatus || inquiry == Inquiry::kFaults) {
    WriteAnswer(hello.file.get(), receiver.AnswerTo(inquiry));
    return absl::OkStatus();
  }
  FAUX_ASSIGN_OR_RETURN(auto link, InboundLink::Accept(std::move(socket), hello));
  Adopt(std::move(link), receiver);
  return absl::OkStatus();
}

void Peers::Adopt(std::unique_ptr<InboundLink> link, Receiver& receiver) {
  // Its number may have passed to a new process before we saw the old one go.
  if (std::ranges::count(inbound_, link->peer(), &Link::peer) > 0) Lose(link->peer(), receiver);
  if (Watch(link->socket(), EPOLLIN)) inbound_.push_back(std::move(link));
}

void Peers::NoteStarvation() {
  starved_ = true;
  if (!std::exchange(starvation_reported_, true)) {
    Report("packets from another process must wait: no file descriptor is free (see ulimit -n)");
  }
}

void Peers::Lose(Member member, Receiver& receiver) {
  if (const auto link = std::ranges::find(inbound_, member, &Link::peer); link != inbound_.end()) {
    (*link)->reader().Drain([&receiver](const Frame& frame) { receiver.Receive(frame); });
    Unwatch((*link)->socket());
    inbound_.erase(link);
  }
  if (std::unique_ptr<OutboundLink> link = std::move(outboxes_[member].link)) {
    Unwatch(link->socket());
  }
  receiver.OnMemberLost(member);
}

const Link* Peers::FindLink(int socket) const {
  const auto link = std::ranges::find(inbound_, socket, &Link::socket);
  if (link != inbound_.end()) return link->get();
  for (const Outbox& outbox : outboxes_) {
    if (outbox.link != nullptr && outbox.link->socket() == socket) return outbox.link.get();
  }
  return nullptr;
}

bool Peers::Watch(int socket, uint32_t events) const {
  epoll_event event = {.events = events, .data = {.fd = socket}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) == 0;
}

// Closing is not enough while a child that is about to exec holds a copy.
void Peers::Unwatch(int socket) const { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr); }

}  // namespace fauxband::emu
