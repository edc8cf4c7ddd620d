// Making links and accepting them, in spite of shortages.

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "base/guest_scope.h"
#include "base/os.h"
#include "base/shortage.h"
#include "emu/link/inquiry.h"
#include "emu/link/peers.h"

namespace fauxband::emu {
namespace {

// Hundreds of processes on a few cores keep each other waiting for tens of seconds.
constexpr Time kPatienceWithOthers = std::chrono::minutes(2);
// A new link takes more descriptors than it keeps, so near the limit a short lack is no news.
constexpr Time kPatienceBeforeComplaint = std::chrono::seconds(1);

std::string WithAdvice(const absl::Status& failure) {
  const int error = ErrnoOf(failure);
  const char* advice = "";
  if (error == EMFILE) advice = " (see ulimit -n; each peer takes one)";
  if (error == ETOOMANYREFS) advice = " (stopped processes have yet to take ulimit -n links)";
  if (error == EFBIG) advice = " (see ulimit -f)";
  if (error == EACCES) advice = " (has a process changed its user?)";
  return absl::StrFormat("%s%s", failure.message(), advice);
}

}  // namespace

bool Peers::Shortage::HasLasted(Time now, Time patience) {
  if (last_ == Time() || now - last_ > kShortagePatience) since_ = now;
  last_ = now;
  return now - since_ >= patience;
}

// Whether the shortage ends when other processes run, which may be stopped for any time.
bool Peers::IsUpToOthers(const absl::Status& failure) const {
  const int error = ErrnoOf(failure);
  if (error != EMFILE) return error == ETOOMANYREFS || error == EAGAIN;
  const auto has_spare_socket = [](const Peer* peer) {
    return peer->has_two_links() && peer->made->socket().valid() &&
           peer->accepted->socket().valid();
  };
  // Its hello may show that it is a spare one too.
  const auto is_silent = [](const GuardedFd& socket) {
    std::array<pollfd, 1> hello = {{{.fd = socket.number(), .events = POLLIN}}};
    return socket.valid() && PollUntil(hello, Time()) == 0;
  };
  return std::ranges::any_of(linked_, has_spare_socket) ||
         std::ranges::any_of(awaiting_hello_, is_silent);
}

Peers::Peer* Peers::FindOrConnect(ProcessNumber number) {
  if (const auto known = peers_.find(number); known != peers_.end()) return known->second.get();
  const GuestScope guest;
  const std::optional<Member> member = membership_.FindMember(number);
  if (!member.has_value()) return nullptr;
  unlinked_.push_back(number);
  Peer& peer = Add(*member);
  StartTicking();
  const absl::Status connected = Connect(peer);
  if (!connected.ok() && ShouldRetry(peer, connected)) return &peer;
  unlinked_.pop_back();
  if (connected.ok()) return &peer;
  peers_.erase(number);
  return nullptr;
}

absl::Status Peers::Connect(Peer& peer) {
  FAUX_ASSIGN_OR_RETURN(UniqueFd connected,
                        ConnectTo(membership_.folder().SocketOf(peer.member.number), user_));
  GuardedFd socket = GuardedFd::Hide(std::move(connected));
  FAUX_ASSIGN_OR_RETURN(QueueFile queues, CreateQueueFile());
  // The hello comes last, since the peer would take a link that we then close for our death.
  FAUX_RETURN_IF_ERROR(Watch(EPOLL_CTL_ADD, socket, EPOLLIN, peer.member.number));
  if (absl::Status sent = SendHello(socket.get(), {Greeting::Purpose::kLink, membership_.self()},
                                    queues.file.get());
      !sent.ok()) {
    Unwatch(socket);
    return sent;
  }
  connect_shortage_.End();
  StartUsing(peer,
             peer.made.emplace(PeerLink::End::kMaker, std::move(socket), std::move(queues.memory)));
  return absl::OkStatus();
}

bool Peers::ShouldRetry(const Peer& peer, const absl::Status& failure) {
  const int error = ErrnoOf(failure);
  if (error == ENOENT && access("/proc/thread-self", F_OK) != 0) {
    Complain("packets for other processes are lost: /proc is not mounted");
  }
  if (error == ENOENT || error == ECONNREFUSED) return false;
  if (MayPass(failure)) {
    const bool is_up_to_others = IsUpToOthers(failure);
    const bool has_lasted = connect_shortage_.HasLasted(
        clock_.Now(), is_up_to_others ? kPatienceWithOthers : kShortagePatience);
    const bool lacks_descriptors =
        error == EMFILE && connect_shortage_.HasLasted(clock_.Now(), kPatienceBeforeComplaint);
    if (is_up_to_others ? has_lasted : lacks_descriptors) {
      Complain("packets for another process must wait: " + WithAdvice(failure));
    }
    if (is_up_to_others || !has_lasted) return true;
  }
  Complain(absl::StrFormat("packets for process %d of the fabric are lost: %s", peer.member.number,
                           WithAdvice(failure)));
  return false;
}

void Peers::ConnectWaiting() {
  // By index, since losing a peer may add to them.
  for (size_t index = 0; index < unlinked_.size();) {
    const auto found = peers_.find(unlinked_[index]);
    if (found == peers_.end() || found->second->reader.has_value()) {
      unlinked_.erase(unlinked_.begin() + static_cast<ptrdiff_t>(index));
      continue;
    }
    Peer& peer = *found->second;
    const absl::Status connected = Connect(peer);
    if (!connected.ok() && ShouldRetry(peer, connected)) {
      StartTicking();
      // Only a full backlog of connections is the trouble of one peer alone.
      if (ErrnoOf(connected) != EAGAIN) break;
      ++index;
      continue;
    }
    unlinked_.erase(unlinked_.begin() + static_cast<ptrdiff_t>(index));
    if (!connected.ok()) Lose(peer.member);
  }
  ResumeAll();
}

void Peers::AcceptLinks() {
  must_accept_again_ = false;
  // One at a time, so that each finds descriptors for its hello.
  const auto is_done_with = [this](GuardedFd& socket) {
    const absl::Status greeted = Greet(socket);
    if (ErrnoOf(greeted) == EAGAIN) return false;
    if (MayPass(greeted)) {
      NoteStarvation(greeted);
      return false;
    }
    if (!greeted.ok() && ErrnoOf(greeted) != ECONNRESET)
      Complain("refused a link to the fabric: " + WithAdvice(greeted));
    if (socket.valid()) Unwatch(socket);
    return true;
  };
  std::erase_if(awaiting_hello_, is_done_with);
  while (!must_accept_again_ && listener_.valid()) {
    UniqueFd accepted(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!accepted.valid()) {
      if (errno == EAGAIN) break;
      const absl::Status failure = LastSystemError("cannot accept it");
      // With no descriptor free, accept fails even if nobody is calling.
      std::array<pollfd, 1> calling = {{{.fd = listener_.number(), .events = POLLIN}}};
      if (PollUntil(calling, Time()) != 0) NoteStarvation(failure);
      break;
    }
    GuardedFd socket = GuardedFd::Hide(std::move(accepted));
    if (!is_done_with(socket)) awaiting_hello_.push_back(std::move(socket));
  }
  if (must_accept_again_) return;
  accept_shortage_.End();
  if (std::exchange(is_starved_, false)) membership_.SetStarved(false);
}

// Takes `socket` if it becomes a link.
absl::Status Peers::Greet(GuardedFd& socket) {
  const absl::Status watched = Watch(EPOLL_CTL_ADD, socket, EPOLLIN | EPOLLET);
  if (ErrnoOf(watched) != EEXIST) FAUX_RETURN_IF_ERROR(watched);
  FAUX_ASSIGN_OR_RETURN(const Hello hello, PeekAtHello(socket.get(), user_));
  const Greeting::Purpose purpose = hello.greeting.purpose;
  if (purpose != Greeting::Purpose::kStatus && purpose != Greeting::Purpose::kFaults)
    return Accept(socket, hello);
  const std::string answer = receiver_->AnswerTo(purpose);
  if (hello.file.valid()) WriteAnswer(hello.file.get(), answer);
  return absl::OkStatus();
}

absl::Status Peers::Accept(GuardedFd& socket, const Hello& hello) {
  const Member& sender = hello.greeting.sender;
  if (hello.greeting.purpose != Greeting::Purpose::kLink || sender.number == 0 ||
      sender.host >= kMaxHosts) {
    return ErrnoError(EPROTO, "its hello is malformed");
  }
  FAUX_ASSIGN_OR_RETURN(QueueMapping memory, MapQueueFile(hello.file.get()));
  FAUX_RETURN_IF_ERROR(Watch(EPOLL_CTL_MOD, socket, EPOLLIN, sender.number));
  if (const auto known = peers_.find(sender.number); known != peers_.end()) {
    const Peer& peer = *known->second;
    // It has dropped the link that it wrote to, and we have not seen that close yet.
    if (peer.accepted.has_value() ||
        (peer.reader.has_value() && peer.reader->has_been_written_to()))
      Lose(sender);
  }
  const auto known = peers_.find(sender.number);
  Peer& peer = known != peers_.end() ? *known->second : Add(sender);
  DropHello(socket.get());
  StartUsing(peer,
             peer.accepted.emplace(PeerLink::End::kAcceptor, std::move(socket), std::move(memory)));
  if (peer.has_two_links() && peer.is_older) CloseSpareSocket(*peer.made);
  return absl::OkStatus();
}

void Peers::NoteStarvation(const absl::Status& failure) {
  must_accept_again_ = true;
  StartTicking();
  const bool is_up_to_others = IsUpToOthers(failure);
  const Time patience = is_up_to_others ? kPatienceWithOthers : kPatienceBeforeComplaint;
  if (ErrnoOf(failure) == EMFILE && accept_shortage_.HasLasted(clock_.Now(), patience))
    Complain("packets from another process must wait: " + WithAdvice(failure));
  if (is_up_to_others || !accept_shortage_.HasLasted(clock_.Now())) return;
  if (std::exchange(is_starved_, true)) return;
  membership_.SetStarved(true);
  Complain("requests from another process now time out: " + WithAdvice(failure));
}

void Peers::StartUsing(Peer& peer, const PeerLink& link) {
  const bool is_first = !peer.reader.has_value();
  peer.reader.emplace(link.inbound());
  if (!is_first) return;
  linked_.push_back(&peer);
  peer.outbox.writer() = FrameWriter(link.outbound());
  if (wide_.size() < WideLimit()) Widen(peer);
  KeepToWideLimit();
}

}  // namespace fauxband::emu
