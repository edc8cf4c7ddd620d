#include "emu/fabric/peers.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/no_cancel.h"
#include "base/os.h"

namespace fauxband::emu {
namespace {

[[gnu::cold, gnu::noinline]] void ReportGarbage(Member peer) {
  Report(absl::StrFormat(
      "a queue shared with process %d of the fabric holds garbage; dropping the link", peer));
}

auto InBatch(Peers::Receiver& receiver) {
  return [&receiver](Frame& frame) {
    frame.in_batch = true;
    receiver.Receive(frame);
  };
}

}  // namespace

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
  outbox.link->writer().set_retried(attended_);
  return &outbox.link->writer();
}

[[gnu::noinline]] void Peers::Connect(Member member) {
  const NoCancel no_cancel;
  Outbox& outbox = outboxes_[member];
  auto link = OutboundLink::Connect(folder_->SocketOf(member), folder_->member(), member);
  if (link.ok() && !Watch((*link)->socket(), EPOLLIN, member))
    link = LastSystemError("cannot watch it");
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
    OutboundLink* link = outboxes_[member].link.get();
    if (link != nullptr && link->writer().has_backlog()) WriterTo(member)->SendBacklog();
  }
}

void Peers::Flush() {
  auto kept = unflushed_.begin();
  for (const Member member : unflushed_) {
    Outbox& outbox = outboxes_[member];
    outbox.needs_flush = false;
    if (outbox.link == nullptr) continue;
    FrameWriter& writer = outbox.link->writer();
    if (writer.TakeDoorbell()) outbox.link->RingDoorbell();
    if (writer.TakeBreakage()) {
      ReportGarbage(member);
      outbox.link->Break();
    }
    outbox.needs_flush = writer.has_backlog();
    if (outbox.needs_flush) *kept++ = member;
  }
  unflushed_.erase(kept, unflushed_.end());
}

size_t Peers::Count(Links which) const {
  return which == Links::kAll ? inbound_.size() : std::min(inbound_.size(), kBusyLinks);
}

// A link that becomes busy changes places with one that has had its turn.
bool Peers::Drain(Receiver& receiver) {
  bool any = false;
  for (size_t index = 0; index < inbound_.size();) {
    const FrameReader::Outcome outcome = inbound_[index]->reader().Drain(InBatch(receiver));
    if (outcome != FrameReader::Outcome::kEmpty) AfterFrames(index, outcome, receiver);
    if (outcome != FrameReader::Outcome::kGarbage) ++index;
    any |= outcome != FrameReader::Outcome::kEmpty;
  }
  return any;
}

bool Peers::PollBatch(Receiver& receiver) {
  const auto poll = [&](size_t index) {
    if (inbound_[index]->reader().empty()) return false;
    PollBatchFrom(index, receiver);
    return true;
  };
  bool any = false;
  for (size_t index = 0; index < Count(Links::kBusy); ++index) any |= poll(index);
  if (inbound_.size() <= kBusyLinks) return any;
  if (kBusyLinks + ++next_quiet_ >= inbound_.size()) next_quiet_ = 0;
  return poll(kBusyLinks + next_quiet_) || any;
}

bool Peers::has_caught_up() const {
  return std::ranges::all_of(std::span(inbound_).first(Count(Links::kBusy)),
                             [](const auto& link) { return link->reader().empty(); });
}

[[gnu::flatten, gnu::noinline]] void Peers::PollBatchFrom(size_t index, Receiver& receiver) {
  AfterFrames(index, inbound_[index]->reader().PollBatch(InBatch(receiver)), receiver);
}

void Peers::AfterFrames(size_t index, FrameReader::Outcome outcome, Receiver& receiver) {
  InboundLink& link = *inbound_[index];
  if (outcome == FrameReader::Outcome::kGarbage) {
    ReportGarbage(link.peer());
    return Lose(link.peer(), receiver);
  }
  if (link.reader().TakeDoorbell()) link.RingDoorbell();
  if (index >= kBusyLinks) std::swap(inbound_[index], inbound_[next_demoted_++ % kBusyLinks]);
}

void Peers::SetAttention(Attention attention, Links which) {
  attended_ = attention != Attention::kAll;
  for (const auto& link : std::span(inbound_).first(Count(which))) {
    link->reader().set_attention(attention);
  }
  if (attention != Attention::kNone) FenceStoreFromLoad();
}

void Peers::Serve(Receiver& receiver) {
  std::array<epoll_event, 32> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  if (starved_) AcceptLinks(receiver);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const Link* link = FindLink(event.data.u64);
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
  if (Watch(link->socket(), EPOLLIN, link->peer())) inbound_.push_back(std::move(link));
}

void Peers::NoteStarvation() {
  starved_ = true;
  if (!std::exchange(starvation_reported_, true)) {
    Report("packets from another process must wait: no file descriptor is free (see ulimit -n)");
  }
}

[[gnu::noinline]] void Peers::Lose(Member member, Receiver& receiver) {
  const NoCancel no_cancel;
  if (const auto link = std::ranges::find(inbound_, member, &Link::peer); link != inbound_.end()) {
    (*link)->reader().Drain(InBatch(receiver));
    Unwatch((*link)->socket());
    inbound_.erase(link);
  }
  if (std::unique_ptr<OutboundLink> link = std::move(outboxes_[member].link)) {
    Unwatch(link->socket());
  }
  receiver.OnMemberLost(member);
}

const Link* Peers::FindLink(uint64_t tag) const {
  const auto socket = static_cast<int>(tag & UINT32_MAX);
  const OutboundLink* outbound = outboxes_[tag >> 32].link.get();
  if (outbound != nullptr && outbound->socket() == socket) return outbound;
  const auto inbound = std::ranges::find(inbound_, socket, &Link::socket);
  return inbound != inbound_.end() ? inbound->get() : nullptr;
}

bool Peers::Watch(int socket, uint32_t events, Member peer) const {
  epoll_event event = {.events = events, .data = {.u64 = uint64_t{peer} << 32 | socket}};
  return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) == 0;
}

// Closing is not enough while a child that is about to exec holds a copy.
void Peers::Unwatch(int socket) const { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr); }

}  // namespace fauxband::emu
